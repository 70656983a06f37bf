//! The JSON Schema with which editors check and complete a config.

use std::process::Command;

use rota::config::keys::{Declaration, Kind};
use rota::config::{Key, Setting, Shown};
use rota::limits::{MAX_JOBS, MAX_NAME_BYTES};
use serde_json::{Map, Value, json};

use crate::{examples, in_repo, output_of};

pub fn text() -> String {
    let reference =
        |key: &Key| (key.name().into(), json!({"$ref": format!("#/definitions/{}", key.name())}));
    let keys: Map<String, Value> = Key::ALL.iter().map(reference).collect();
    let timings = || Key::ALL.iter().filter(|key| key.is_timing()).map(|key| key.name());
    let exclusions = timings().map(|name| {
        let others: Vec<&str> = timings().filter(|other| *other != name).collect();
        (name.to_owned(), json!({"propertyNames": {"not": {"enum": others}}}))
    });
    let mut top: Map<_, _> =
        Setting::ALL.iter().map(|it| property(it.declaration(), false)).collect();
    top.insert(
        "defaults".into(),
        json!({
            "description": "Job keys for every job that they can apply to",
            "type": ["object", "null"],
            "properties": keys,
            "additionalProperties": false,
        }),
    );
    top.insert(
        "jobs".into(),
        json!({
            "description": "The jobs, by name",
            "type": ["object", "null"],
            "maxProperties": MAX_JOBS,
            "propertyNames": {"maxLength": MAX_NAME_BYTES, "pattern": "^[^./ -][^/]*$"},
            "additionalProperties": {
                "type": "object",
                "properties": keys,
                "additionalProperties": false,
                "dependencies": Map::from_iter(exclusions),
            },
        }),
    );
    let definitions = Key::ALL.iter().map(|key| property(key.declaration(), key.can_be_none()));
    let schema = json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "rota.yml",
        "type": "object",
        "properties": top,
        "additionalProperties": false,
        "if": {"required": ["defaults"], "properties": {"defaults": {"required": ["run"]}}},
        "else": {"properties": {"jobs": {"additionalProperties": {"required": ["run"]}}}},
        "definitions": Map::from_iter(definitions),
    });
    format!("{schema:#}\n")
}

fn property(key: &Declaration, can_be_none: bool) -> (String, Value) {
    // An editor's YAML gives types to words that rota takes as text.
    let word = json!({"type": ["string", "number", "boolean"]});
    let any_word = json!({"type": ["string", "number", "boolean", "null"]});
    let one_or_list = |item: Value| json!({"anyOf": [item, {"type": "array", "items": item}]});
    let mut schema = match key.kind {
        Kind::Command => {
            json!({"anyOf": [word, {"type": "array", "minItems": 1, "items": any_word}]})
        }
        Kind::Duration(_) => {
            json!({"type": ["string", "number"], "minimum": 0, "pattern": "^([0-9.]+ *[A-Za-z]* *)+$"})
        }
        Kind::Size => {
            json!({"type": ["string", "integer"], "minimum": 1, "pattern": "^[0-9]+ *[KkMmGg]?i?[Bb]?$"})
        }
        Kind::Number(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
        Kind::Flag => json!({"enum": [true, false, "yes", "no", "on", "off"]}),
        Kind::Choice(choices) => json!({"enum": choices}),
        Kind::Schedule => json!({"type": "string"}),
        Kind::Address => {
            json!({"type": "string", "pattern": "^(local$|dir:|redis(\\+unix)?://|\\$\\{)"})
        }
        Kind::Line | Kind::Path | Kind::Text => any_word,
        Kind::Paths => one_or_list(word),
        Kind::Needs => one_or_list(json!({
            "type": ["string", "object"],
            "pattern": "^(clock|network|(mount|path):.+)$",
            "propertyNames": {"enum": ["mount", "path"]},
        })),
        Kind::Variables => json!({"anyOf": [
            {"type": ["object", "null"], "additionalProperties": any_word},
            one_or_list(json!({"type": "string", "pattern": "="})),
        ]}),
    };
    if can_be_none && key.kind != Kind::Command {
        schema = json!({"anyOf": [schema, {"const": "none"}]});
    }
    schema["description"] = key.help.into();
    match key.default.map(|number| key.kind.show(number)) {
        Some(Shown::Text(text)) => schema["default"] = text.into(),
        Some(Shown::Flag(flag)) => schema["default"] = flag.into(),
        Some(Shown::Number(number)) => schema["default"] = number.into(),
        _ => {}
    }
    (key.name.into(), schema)
}

/// Each config's first error according to Python's jsonschema, or an empty line.
fn verdicts(configs: &[String]) -> Vec<String> {
    let program = "import json, sys, jsonschema, yaml
schema = json.load(open(sys.argv[1]))
jsonschema.Draft7Validator.check_schema(schema)
for text in sys.argv[2:]:
    errors = jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(text))
    print(next((error.message for error in errors), ''))";
    let mut python = Command::new("/usr/bin/python3");
    python.args(["-c", program]).arg(in_repo("cross/share/rota.schema.json")).args(configs);
    output_of(&mut python).lines().map(String::from).collect()
}

#[test]
fn the_schema_takes_every_example() {
    let (pages, configs): (Vec<_>, Vec<_>) = examples::configs().into_iter().unzip();
    for (page, verdict) in pages.iter().zip(verdicts(&configs)) {
        assert_eq!(verdict, "", "{page}");
    }
}

#[test]
fn the_schema_refuses_what_rota_refuses() {
    let keys = [
        "evry: 1s",
        "every: soon",
        "every: 1s, start: boot",
        "nice: 20",
        "needs: [disk]",
        "overlap: no",
    ];
    let mut configs = keys.map(|keys| format!("jobs: {{a: {{run: ls, {keys}}}}}")).to_vec();
    configs.extend(
        ["jobs: {a: {}}", "jobs: {a/b: {run: ls}}", "defaults: {rn: ls}", "job: {}"]
            .map(String::from),
    );
    for (config, verdict) in configs.iter().zip(verdicts(&configs)) {
        assert!(!verdict.is_empty() && rota::config::parse(config).is_err(), "{config}");
    }
}
