//! The log, for diagnosis. It goes to standard error if `WORKIT_LOG` asks for it.

use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt as _;
use tracing_subscriber::util::SubscriberInitExt as _;

use super::ui::Ui;

/// The variable holds a level, such as `debug`, or a list such as `warn,git_workit::store=debug`.
pub fn start(ui: &Ui) {
    let Some(asked) = std::env::var("WORKIT_LOG").ok().filter(|asked| !asked.is_empty()) else {
        return;
    };
    match asked.parse::<Targets>() {
        Ok(targets) => {
            let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
            tracing_subscriber::registry().with(lines).with(targets).init();
        }
        Err(error) => ui.warn(format!("WORKIT_LOG is ignored: {error}")),
    }
}
