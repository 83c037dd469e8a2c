//! What the driver's `--remarks` means for a C input.

use passdag::driver::{Options, Remarks};
use passdag_llvm::Settings;

pub(crate) fn apply(options: &Options, mut settings: Settings) -> Settings {
    if Remarks::asked(options) != Remarks::Off {
        // Asked for any remarks, clang keeps source lines without adding debug information.
        settings.cflags.push("-Rpass=passdag-vectorize".into());
    }
    settings
}
