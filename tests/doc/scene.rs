// What the examples in the API's documentation start from: a handle on a new clone that has one
// commit on `main`, and a way to run git in it.
{
    let bed = tempfile::tempdir().unwrap();
    let top = bed.path().join("clone");
    std::fs::create_dir(&top).unwrap();
    let sh = move |script: &str| {
        let mut sh = std::process::Command::new("sh");
        sh.args(["-ec", script]).current_dir(bed.path().join("clone")).env_clear();
        assert!(sh.env("PATH", std::env::var_os("PATH").unwrap()).status().unwrap().success());
    };
    sh("git init -q -b main; git init -q --bare ../origin; git remote add origin ../origin
        git config user.name Dev; git config user.email dev@example.com
        echo hello > README; git add README; git commit -qm Begin");
    (git_workit::Workit::open(top).unwrap(), sh)
}
