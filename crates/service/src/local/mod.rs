//! The service for a local workspace. Items are files, and revisions and the activity log are in SQLite.

mod assets;
mod history_database;
mod item_paths;
mod service;
mod storage;
mod transaction;

pub use self::history_database::HistoryDatabase;
pub use self::service::LocalService;
