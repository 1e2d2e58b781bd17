//! Maven and Gradle.

use super::guess::Guess;
use super::project::{Folder, Project, split};

const POM: &str = "pom.xml";
const GRADLE: [&str; 4] =
    ["settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts"];

pub fn guess(project: &Project, guess: &mut Guess) {
    let mut builds = Vec::<Folder>::new();
    for root in project.roots(&[&GRADLE[..], &[POM]].concat()) {
        if builds.iter().any(|build| is_part_of(&root, build)) {
            continue;
        }
        builds.push(root);
        if root.has(POM) && !root.has("gradlew") {
            maven(&root, guess);
        } else if root.has("gradlew") || root.path.is_empty() {
            gradle(&root, guess);
        } else if let Some(file) = GRADLE.iter().find(|file| root.has(file)) {
            // Such as the Android half of a package for React Native or Flutter.
            guess.gap(&root, file, "it has no gradlew, and may not build alone");
        }
    }
}

fn is_part_of(inner: &Folder, build: &Folder) -> bool {
    let names_it = |outer: &Folder| {
        let pom = outer.read(POM);
        let mut modules = pom.split("<module>").skip(1).filter_map(|rest| rest.split('<').next());
        modules.any(|module| module.trim().split('/').any(|part| part == split(inner.path).1))
    };
    let is_module = || match inner.has(POM) {
        true => inner.path.contains("src/") || build.folders_with(&[POM]).iter().any(names_it),
        false => !inner.has("gradlew"),
    };
    build.path_to(inner).is_some() && is_module()
}

fn program(root: &Folder, wrapper: &str, installed: &str) -> String {
    match root.has(wrapper) {
        true if root.can_run(wrapper) => format!("./{wrapper}"),
        true => format!("sh {wrapper}"),
        false => installed.into(),
    }
}

fn maven(root: &Folder, guess: &mut Guess) {
    let modules = root.folders_with(&[POM]);
    // Failsafe's tests run only in `verify`, which elsewhere may ask for a signing key.
    let verifies = modules.iter().any(|it| it.read(POM).contains("maven-failsafe-plugin"));
    let phase = if verifies { "verify" } else { "test" };
    // Without `clean`, a resource that was deleted is still found.
    guess.test(root, "java", &format!("{} -B clean {phase}", program(root, "mvnw", "mvn")));
    for module in modules.iter().filter(|it| it.path == root.path || !it.path.contains("src/")) {
        guess.leaves(module, "/target/");
    }
}

fn gradle(root: &Folder, guess: &mut Guess) {
    // `check` runs every suite. A daemon would be shared with other checks, and ended with one.
    guess.test(root, "java", &format!("{} --no-daemon check", program(root, "gradlew", "gradle")));
    guess.leaves(root, ".gradle/");
    root.folders_with(&GRADLE[2..]).iter().for_each(|module| guess.leaves(module, "/build/"));
}
