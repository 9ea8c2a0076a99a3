//! What this process has done: the audit trail, and counts for Prometheus.

mod audit;
mod metrics;

pub(crate) use audit::{AuditEntry, AuditTrail};
pub(crate) use metrics::Metrics;
