//! The container of a finished step, with what the store does not keep taken from the configuration again.

use super::Evaluator;
use super::evaluator::{installed, select};
use crate::config::Config;
use crate::ecosystem::Subjects;
use crate::fault::Fault;
use crate::model::{Key, Run};
use crate::plan::{Priority, Steps};
use crate::sandbox::Container;
use crate::secret::{self, MASK};

/// Gives the variables that hold secrets the values that `config` has for them now. Returns the names of those
/// that have none, and are now unset.
pub fn restore_secrets(container: &mut Container, config: Option<&Config>, variant: &str) -> Vec<String> {
    let variants = config.map_or(&[][..], |config| &config.variants);
    let namesake = variants.iter().find(|one| one.name == variant);
    let mut lacking = Vec::new();
    for (name, value) in &mut container.env {
        if value != MASK && !secret::is_secret_name(name) {
            continue;
        }
        // The two variants of `pr` are made after one of the configuration's.
        let configured = match namesake {
            Some(variant) => variant.env.get(name),
            None => variants.iter().find_map(|variant| variant.env.get(name)),
        };
        match configured {
            Some(configured) => value.clone_from(configured),
            None if value == MASK => lacking.push(name.clone()),
            None => secret::learn_variable(name, value),
        }
    }
    container.env.retain(|name, _| !lacking.contains(name));
    lacking
}

/// Plans `run` again, and runs whatever its step `key` needs and the store lacks. There is no container if that
/// would take a compiler that is not at hand, or if anything that the step depends on has changed.
pub fn compose_again(
    evaluator: &Evaluator<'_>,
    config: &Config,
    run: &Run,
    key: Key,
) -> Result<Option<Container>, Fault> {
    let mut config = config.clone();
    if !run.narrowing.is_empty() || run.shard.is_some() {
        let tried = run.results.iter().filter(|row| row.seen.step.is_some());
        let typed = |name: &String| run.narrowing.iter().find(|word| word.starts_with(&format!("{name}@"))).cloned();
        config.packages.only = Some(tried.map(|row| typed(&row.package).unwrap_or(row.package.clone())).collect());
    }
    let stored = config.variants.iter().map(|variant| evaluator.stored_toolchain(variant));
    let Some(toolchains) = stored.collect::<Result<Option<Vec<_>>, _>>()? else { return Ok(None) };
    let mut graph = evaluator.empty_graph()?;
    let variants = installed(config.variants.iter().zip(&toolchains));
    select(evaluator.host, &config)?.planner(&variants, false)?(Subjects::All, &mut graph)?;
    let Some(id) = graph.find(key) else { return Ok(None) };

    let (step, mut driver) = (graph.shared(id), evaluator.driver(graph));
    driver
        .run("Preparing", |steps: &mut Steps| steps.want(step.needs.iter().map(|need| need.step), Priority::Normal))?;
    Ok(Some(step.job.container(&step, &driver.steps.inputs(id))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Limits;
    use crate::sandbox::ImageId;

    #[test]
    fn secrets_come_from_the_configuration_whether_they_were_stored_masked_or_in_clear() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let env = "env = { A_TOKEN = \"a\", B_TOKEN = \"b\", PLAIN = \"edited\" }";
        std::fs::write(&file, format!("[[variant]]\nname = \"v\"\nconda = \"1.10.4\"\n{env}")).unwrap();
        let config = Config::load(file.path()).unwrap();
        for variant in ["v", "head"] {
            let mut container = Container::new(&ImageId(String::new()), Limits::default(), ["true"]);
            for (name, value) in [("A_TOKEN", MASK), ("B_TOKEN", "old"), ("C_TOKEN", MASK), ("PLAIN", "stored")] {
                container.set_env(name, value);
            }
            assert_eq!(restore_secrets(&mut container, Some(&config), variant), ["C_TOKEN"]);
            assert_eq!(Vec::from_iter(container.env.values()), ["a", "b", "stored"]);
        }
    }
}
