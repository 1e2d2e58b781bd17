//! A real browser.

use super::*;

/// Chromium, driven through its debugging protocol on a pipe.
pub struct Browser(Running, Value);

impl Browser {
    pub fn open(dir: &Dir) -> Option<Self> {
        let program = program_named_by("WORKIT_TEST_CHROMIUM")?;
        let sandbox = if dir.sh("id -u") == "0" { "--no-sandbox" } else { "" };
        let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync";
        let script = format!(
            "exec {program} --headless {sandbox} {quiet} --host-resolver-rules=\"MAP * ~NOTFOUND, EXCLUDE 127.0.0.1\" --user-data-dir=$HOME/chromium --remote-debugging-pipe 3<&0 4>&1 >/dev/null 2>&1"
        );
        let mut browser = Self(
            Running::new(
                dir.command("sh", &format!("-c '{script}'")).stdin(Stdio::piped()).spawn().unwrap(),
            ),
            Value::Null,
        );
        let target =
            browser.send("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        browser.1 = browser.send("Target.attachToTarget", json!({ "targetId": target, "flatten": true }))["sessionId"].take();
        browser.resize(1280);
        Some(browser)
    }

    pub fn resize(&mut self, width: u32) {
        let size =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.send("Emulation.setDeviceMetricsOverride", size);
    }

    pub fn visit(&mut self, address: &str, words: &str) {
        self.send("Page.navigate", json!({ "url": address }));
        self.shows(words);
    }

    pub fn until(&mut self, condition: &str) {
        wait_until(condition, || self.eval(condition) == true);
    }

    pub fn type_in(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string(), &key.to_string()));
    }

    /// Presses Tab until the focus is on a link or a button with this text, and then Enter.
    pub fn follow_by_keyboard(&mut self, label: &str) {
        self.tab_to(&format!("it.matches('a, button') && it.textContent == {}", json!(label)));
        self.press("Enter", "\r");
    }

    /// Presses Tab until `condition` holds of `it`, which has the focus.
    pub fn tab_to(&mut self, condition: &str) {
        wait_until(condition, || {
            self.press("Tab", "");
            self.eval(&format!("(it => {condition})(document.activeElement)")) == true
        });
    }

    /// With the mouse, on the first element of `selector` that has these words.
    pub fn click(&mut self, selector: &str, words: &str) {
        let point = self.eval(&format!(
            "(it => (it.scrollIntoView({{ block: 'center' }}), it.getBoundingClientRect().toJSON()))(
                [...document.querySelectorAll('{selector}')].find(it => it.textContent.includes({})))",
            json!(words)
        ));
        let [x, y] = ["x", "y"].map(|key| point[key].as_f64().expect(words) + 8.0);
        for kind in ["mouseMoved", "mousePressed", "mouseReleased"] {
            let event = json!({ "type": kind, "x": x, "y": y, "button": "left", "clickCount": 1 });
            self.send("Input.dispatchMouseEvent", event);
        }
    }

    /// What axe-core, whose script this is, finds wrong with the page.
    pub fn violations(&mut self, axe: &str) -> Value {
        self.eval(axe);
        self.eval("axe.run().then(it => it.violations.map(rule => [rule.id, rule.nodes[0].html]))")
    }

    pub fn send(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({ "id": 1, "method": method, "params": params });
        if self.1.is_string() {
            request["sessionId"] = self.1.clone();
        }
        write!(self.0.0.stdin.as_ref().unwrap(), "{request}\0").unwrap();
        std::iter::repeat_with(|| self.0.read(0)).find(|message| message["id"] == 1).unwrap()["result"].take()
    }

    pub fn eval(&mut self, expression: &str) -> Value {
        self.send(
            "Runtime.evaluate",
            json!({ "expression": expression, "returnByValue": true, "awaitPromise": true }),
        )["result"]["value"]
            .take()
    }

    pub fn shows(&mut self, words: &str) {
        wait_until(words, || {
            self.eval("document.readyState == 'complete' && document.body.innerText")
                .as_str()
                .is_some_and(|page| page.contains(words))
        });
    }

    pub fn press(&mut self, key: &str, text: &str) {
        let code = [("Tab", 9), ("Enter", 13), ("Escape", 27), ("ArrowDown", 40)]
            .into_iter()
            .find(|(name, _)| *name == key)
            .map_or(0, |(_, code)| code);
        self.send(
            "Input.dispatchKeyEvent",
            json!({ "type": "keyDown", "key": key, "text": text, "windowsVirtualKeyCode": code }),
        );
    }

    pub fn background(&mut self, scheme: &str) -> Value {
        self.send(
            "Emulation.setEmulatedMedia",
            json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
        );
        self.eval("getComputedStyle(document.body).backgroundColor")
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Killed, it would leave its other processes writing to the test's folder.
        if !std::thread::panicking() {
            self.send("Browser.close", json!({}));
            let _ = self.0.0.wait();
        }
    }
}
