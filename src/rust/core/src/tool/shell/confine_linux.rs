//! Confinement on Linux: Landlock for files and signals, seccomp for what Landlock does not see.

use std::{
    collections::BTreeMap,
    io,
    os::{
        fd::{AsRawFd, OwnedFd},
        unix::process::CommandExt,
    },
    path::Path,
    process::Command,
    sync::LazyLock,
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use super::grants::Grants;

/// Before this one, Landlock lets any file be truncated.
const NEEDED: ABI = ABI::V3;

/// Newer than libc's lists; the same on every architecture.
const FCHMODAT2: i64 = 452;
const SETXATTRAT: i64 = 463;
const REMOVEXATTRAT: i64 = 466;

/// Builds call these on their own files, and seccomp sees no paths, so they do nothing.
const IGNORED: &[i64] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    // An access control list, which sets modes too, is an extended attribute.
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    SETXATTRAT,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    REMOVEXATTRAT,
];

/// No socket of any kind: a local one reaches databases, Docker and the user's terminal. io_uring
/// would be a way round this filter, and the kernel's keyring holds secrets.
const REFUSED: &[i64] = &[
    libc::SYS_socket,
    libc::SYS_io_uring_setup,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
];

/// Each call that sends a signal, and the place of the signal among its arguments.
const SIGNALS: [(i64, u8); 6] = [
    (libc::SYS_kill, 1),
    (libc::SYS_tkill, 1),
    (libc::SYS_tgkill, 2),
    (libc::SYS_rt_sigqueueinfo, 1),
    (libc::SYS_rt_tgsigqueueinfo, 2),
    (libc::SYS_pidfd_send_signal, 1),
];

fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

pub(super) fn is_available() -> bool {
    static AVAILABLE: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: this `prctl` takes no pointers. It fails on a kernel with no seccomp.
        let seccomp = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } >= 0;
        seccomp
            && required().handle_access(AccessFs::from_all(NEEDED)).is_ok()
            && filters(true).is_ok()
    });
    crate::platform::has_linux_features() && *AVAILABLE
}

pub(super) fn command(program: &Path, grants: &Grants) -> io::Result<Command> {
    let scoped = required().scope(Scope::Signal).is_ok();
    let rules =
        ruleset(grants, scoped).map_err(io::Error::other)?.ok_or(io::ErrorKind::Unsupported)?;
    let filters = filters(scoped).map_err(io::Error::other)?;
    let mut command = Command::new(program);
    // SAFETY: the closure only makes system calls, on data that was built before the fork.
    unsafe {
        command.pre_exec(move || {
            if libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0
                || libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) != 0
            {
                return Err(io::Error::last_os_error());
            }
            filters.iter().try_for_each(|filter| {
                seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
            })
        })
    };
    Ok(command)
}

fn ruleset(grants: &Grants, scoped: bool) -> Result<Option<OwnedFd>, RulesetError> {
    let ruleset = required().handle_access(AccessFs::from_all(NEEDED))?;
    let ruleset = if scoped { ruleset.scope(Scope::Signal)? } else { ruleset };
    // Root could otherwise make a node for a disk, and write to that.
    let write = AccessFs::from_all(NEEDED) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
    Ok(ruleset
        .create()?
        .add_rules(path_beneath_rules(&grants.read, AccessFs::from_read(NEEDED)))?
        .add_rules(path_beneath_rules(&grants.write, write))?
        .into())
}

/// Where Landlock cannot keep signals inside the command (before Linux 6.12), it may send none.
fn filters(scoped: bool) -> Result<Vec<BpfProgram>, seccompiler::BackendError> {
    let always =
        |calls: &[i64]| calls.iter().map(|call| (*call, Vec::new())).collect::<BTreeMap<_, _>>();
    let mut refused = always(REFUSED);
    for (call, place) in SIGNALS.into_iter().filter(|_| !scoped) {
        let real_signal =
            SeccompCondition::new(place, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, 0)?;
        refused.insert(call, vec![SeccompRule::new(vec![real_signal])?]);
    }
    let filter = |(calls, errno)| {
        SeccompFilter::new(
            calls,
            SeccompAction::Allow,
            SeccompAction::Errno(errno),
            std::env::consts::ARCH.try_into()?,
        )?
        .try_into()
    };
    [(always(IGNORED), 0), (refused, libc::EPERM.cast_unsigned())].into_iter().map(filter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn without_scoping_no_signal_is_sent() {
        let mut target = Command::new("sleep").arg("30").spawn().unwrap();
        let filters = filters(false).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", &format!("kill -0 {0} && ! kill -9 {0} 2>/dev/null", target.id())]);
        unsafe {
            command.pre_exec(move || {
                filters.iter().try_for_each(|filter| {
                    seccompiler::apply_filter(filter).map_err(io::Error::other)
                })
            })
        };
        let (status, alive) = (command.status().unwrap(), target.try_wait().unwrap().is_none());
        target.kill().unwrap();
        target.wait().unwrap();
        assert!(status.success() && alive);
    }
}
