//! The stages of a run of `verify`.

/// In the order in which they run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// An install that is made to fail, and its uninstall.
    AfterFailedInstall,
    Install,
    Others,
    Exercise,
    Uninstall,
}

impl Stage {
    /// As in JSON.
    pub fn key(self) -> &'static str {
        match self {
            Self::AfterFailedInstall => "uninstallAfterFailedInstall",
            Self::Others => "others",
            _ => self.name(),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::AfterFailedInstall => "uninstall after a failed install",
            Self::Install => "install",
            Self::Others => "--others command",
            Self::Exercise => "exercise",
            Self::Uninstall => "uninstall",
        }
    }

    /// Whether the stage runs a command of the user's, and not Helm.
    pub fn is_users(self) -> bool {
        matches!(self, Self::Others | Self::Exercise)
    }
}
