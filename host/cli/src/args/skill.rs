//! `neo skill`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

#[derive(Subcommand)]
pub enum SkillCommand {
    /// Make a new neuro's folder, under the home's skills/
    New {
        name: String,
        #[arg(long, value_enum, default_value = "rust")]
        lang: TemplateLanguage,
        /// Make it under this folder instead
        #[arg(long)]
        dir: Option<PathBuf>,
    },
    /// Compile a neuro. It is live as soon as this ends
    Build {
        /// A neuro's name or folder
        #[arg(value_name = "NAME|DIR", default_value = ".")]
        target: PathBuf,
        /// Build again each time that its source is saved
        #[arg(long)]
        watch: bool,
    },
    /// Run the cases in a neuro's tests.toml, on throwaway files and canned replies
    Test {
        /// A neuro's name or folder
        #[arg(value_name = "NAME|DIR", default_value = ".")]
        target: PathBuf,
    },
    /// Call a neuro, and print its output as JSON
    Run {
        name: String,
        #[arg(value_name = "KEY=VALUE")]
        arguments: Vec<String>,
        /// Params as a JSON object, or - to read it from stdin
        #[arg(long, value_name = "JSON")]
        params: Option<String>,
        /// Use throwaway files, fake secrets and no network, and report what it tried. NAME may then be
        /// anything that `install` takes
        #[arg(long)]
        trial: bool,
        /// In a trial, withhold a right as `grant --deny` would; repeatable
        #[arg(long, value_name = "KIND[=VALUE]", requires = "trial")]
        deny: Vec<String>,
    },
    /// Run a script of an Agent Skill, with its own stdin, stdout, stderr and exit status
    Exec {
        name: String,
        /// Such as scripts/report.py data.csv
        #[arg(value_name = "SCRIPT [ARG]", last = true, required = true)]
        words: Vec<String>,
    },
    /// List the neuros, and any that are broken
    List,
    /// Show what a neuro takes, gives and asks for
    Show { name: String },
    /// Agree to what a neuro asks for
    Grant {
        name: String,
        /// Also allow a host or file that its wildcard does not cover: hosts=, post=, read= or write=; repeatable
        #[arg(long, value_name = "KIND=VALUE")]
        allow: Vec<String>,
        /// Also give it the stored data of an earlier neuro of this name, whose folder is gone
        #[arg(long)]
        inherit_data: bool,
        #[command(flatten)]
        denials: Denials,
    },
    /// Take back your consent to a neuro
    Revoke { name: String },
    /// Install a stranger's neuro, having shown what it asks for
    Install(InstallArgs),
    /// Fetch installed neuros again from where they came [default: all]
    Update { name: Option<String> },
    /// Go back to the version before the last update
    Rollback { name: String },
    /// Delete an installed neuro with its consent and stored data, or what is left of one whose folder is gone
    Remove { name: String },
    /// Sign a built neuro, and send it to a registry or a file
    Publish(PublishArgs),
    /// Print the public half of the key that you sign with, making the key if there is none
    Key,
}

#[derive(Args)]
pub struct Denials {
    /// Grant less than it asks for: read, write, hosts, post, secrets or commands, whole or with =VALUE; or
    /// model, store, conversation or limits; repeatable
    #[arg(long, value_name = "KIND[=VALUE]")]
    pub deny: Vec<String>,
}

#[derive(Args)]
pub struct InstallArgs {
    /// A folder, a git URL, OWNER/REPO on GitHub, a .wasm file or its https:// URL, oci://HOST/NAME:TAG, or a .lock
    /// file [default: the home's neo.lock]
    pub source: Option<String>,
    /// Of the many skills in a folder or a repository, only this one; repeatable
    #[arg(long, value_name = "NAME")]
    pub skill: Vec<String>,
    #[command(flatten)]
    pub denials: Denials,
    /// Refuse it unless it has this digest
    #[arg(long, value_name = "sha256:HEX")]
    pub digest: Option<String>,
    /// Refuse it unless this key signed it
    #[arg(long, value_name = "ed25519:HEX")]
    pub publisher: Option<String>,
}

#[derive(Args)]
pub struct PublishArgs {
    /// A neuro's name or folder
    #[arg(value_name = "NAME|DIR")]
    pub folder: PathBuf,
    /// oci://HOST/NAME:TAG, or a .wasm file to write
    pub target: String,
    /// The key to sign with [default: the home's publisher.key, which is made if need be]
    #[arg(long, value_name = "FILE")]
    pub key: Option<PathBuf>,
    #[arg(long, conflicts_with = "key", help = "Do not sign it")]
    pub unsigned: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TemplateLanguage {
    Rust,
    /// A script, which needs no toolchain and no build
    #[value(alias = "javascript")]
    Js,
    /// TypeScript or JavaScript, with npm packages
    #[value(alias = "typescript")]
    Ts,
    #[value(alias = "py")]
    Python,
    Go,
    C,
}

impl From<TemplateLanguage> for neo_builder::Language {
    fn from(language: TemplateLanguage) -> Self {
        match language {
            TemplateLanguage::Rust => Self::Rust,
            TemplateLanguage::Js => Self::Script,
            TemplateLanguage::Ts => Self::Package,
            TemplateLanguage::Python => Self::Python,
            TemplateLanguage::Go => Self::Go,
            TemplateLanguage::C => Self::C,
        }
    }
}
