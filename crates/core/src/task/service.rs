//! Renders the systemd and launchd files that keep a checkout's daemon running.

use quick_xml::escape::escape;

/// How long executions get to shut down cleanly.
const STOP_SECONDS: u32 = 60;
const RESTART_SECONDS: u32 = 30;

/// A daemon to install as a service. Its paths are absolute.
pub struct Service {
    pub name: String,
    pub program: String,
    pub checkout: String,
    pub environment: Vec<(&'static str, String)>,
}

#[derive(Debug, thiserror::Error)]
#[error("a service's file cannot hold {0:?}, for its special characters. Use a plainer path.")]
pub struct Unwritable(String);

impl Service {
    pub fn systemd_unit(&self) -> Result<String, Unwritable> {
        self.refuse_control_characters()?;
        if self.program.contains(['"', '\'', '\\']) {
            return Err(Unwritable(self.program.clone()));
        }
        let plain = |text: &str| text.replace('%', "%%");
        let quoted =
            |text: &str| format!("\"{}\"", plain(text).replace('\\', r"\\").replace('"', "\\\""));
        let environment = self.environment.iter().map(|(name, value)| format!("{name}={value}"));
        let environment: String =
            environment.map(|pair| format!("Environment={}\n", quoted(&pair))).collect();
        // `WorkingDirectory` takes no quotes. The slash protects a trailing space or backslash.
        let checkout = plain(&self.checkout) + "/";
        Ok(format!(
            "[Unit]
Description=dualloop's scheduled tasks in {checkout}

[Service]
WorkingDirectory={checkout}
ExecStart={} daemon
{environment}Restart=on-failure
RestartSec={RESTART_SECONDS}
SuccessExitStatus=130
# Only the daemon is signalled. It has its tasks end their agents and keep their work.
KillMode=mixed
TimeoutStopSec={STOP_SECONDS}

[Install]
WantedBy=default.target
",
            quoted(&self.program)
        ))
    }

    pub fn launchd_agent(&self, log: &str) -> Result<String, Unwritable> {
        self.refuse_control_characters()?;
        let [name, program, checkout, log] =
            [&*self.name, &self.program, &self.checkout, log].map(escape);
        let variable = |(name, value): &(_, String)| {
            format!("    <key>{name}</key><string>{}</string>\n", escape(value.as_str()))
        };
        let environment: String = self.environment.iter().map(variable).collect();
        Ok(format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{name}</string>
  <key>ProgramArguments</key><array><string>{program}</string><string>daemon</string></array>
  <key>WorkingDirectory</key><string>{checkout}</string>
  <key>EnvironmentVariables</key>
  <dict>
{environment}  </dict>
  <key>KeepAlive</key><true/>
  <key>ThrottleInterval</key><integer>{RESTART_SECONDS}</integer>
  <key>ExitTimeOut</key><integer>{STOP_SECONDS}</integer>
  <key>StandardOutPath</key><string>{log}</string>
  <key>StandardErrorPath</key><string>{log}</string>
</dict>
</plist>
"#
        ))
    }

    fn refuse_control_characters(&self) -> Result<(), Unwritable> {
        let values = self.environment.iter().map(|(_, value)| value);
        let mut texts = values.chain([&self.program, &self.checkout]);
        let invalid = texts.find(|text| text.contains(char::is_control));
        invalid.map_or(Ok(()), |text| Err(Unwritable(text.clone())))
    }
}
