//! The stages of a run of `verify`.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Install,
    Exercise,
    Uninstall,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Exercise => "exercise",
            Self::Uninstall => "uninstall",
        }
    }
}
