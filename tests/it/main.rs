//! Integration tests that run the real executables. They form one test binary, so that the suite is linked once.

mod architecture;
mod clients;
#[cfg(unix)]
mod compatibility;
mod console;
#[cfg(unix)]
mod contracts;
mod delivery;
mod doctor;
mod editing;
mod external_rules;
mod freshness;
mod install;
#[cfg(unix)]
mod manual;
mod mcp;
mod policy;
mod proxy;
mod ranking;
mod reference;
mod rule_testing;
mod sandbox;
#[cfg(target_os = "linux")]
mod soak;
mod staleness;
mod supervisor;
mod team;
mod turn_end;
mod ui;
mod unknown_tools;
mod workspaces;
