//! The language of `$( … )`.

use super::{Scope, Value, check, compiled, explanation, expression, names};

#[test]
fn paths_and_operators() {
    check(
        expression,
        r#"
        item.spec.hosts[0] => "x.test"
        .item.spec.hosts.1 => "y.test"
        $( item.spec.hosts[-1] )$⏎ => "y.test"
        .item.port == .result.status or not .result.json.ok => true
        steps["a-b"].ok => true
        lookupCanary("other").probe.passed => ["h"]
        item.name[0] ~ item.name[-3:] ~ item.port ~ true => "ab&c443true"
        (item.port + 1) * 2 // 3 % 100 - -1 => 97
        item.spec.hosts + ["z"] => ["x.test","y.test","z"]
        {"p": item.port, item.port: (1, 2)} => {"443":[1,2],"p":443}
        200 <= result.status < 300 => true
        result.status == 200.0 and result.status != "200" => true
        item.pod == null and item.pod is none => true
        result.status in [200, 204] and "html" in result.headers["content-type"] => true
        "team" not in pods[1].labels => true
        item.pod or "none" => "none"
        "up" if result.status == 200 else item.nothing => "up"
        range(item.port)[:2] => [0,1]
        dict(a=item.port) => {"a":443}
        item.port ** 99 => template: item.port ** 99: …
        item.port / 0 => template: item.port / 0: …
    "#,
    );
}

#[test]
fn what_is_missing_is_named_with_what_is_there() {
    check(
        expression,
        r#"
        item.spec.host => template: item.spec.host is missing: item.spec has no key "host", only hosts, did you mean "hosts"?
        item.spek.hosts[0] => template: item.spek is missing: item has no key "spek", only name, pod, port, spec, did you mean "spec"?
        item.spec.hosts[2] => template: item.spec.hosts[2] is missing: item.spec.hosts is a list of length 2
        item.pod.name => template: item.pod.name is missing: item.pod is null
        result.headers.content-type => template: result.headers.content is missing: result.headers has no key "content", only content-type; such a key goes in brackets: ["content-type"]
        (pods | first).nme => template: (pods | first).nme is missing: pods | first has no key "nme"…
        iten => template: iten is not defined: in scope are item, login, now, params, pods, result, steps, did you mean "item"?
        [item.x] => template: item.x is missing…
        item.x != 1 => template: item.x is missing…
        not item.x => template: item.x is missing…
        item.x is none => template: item.x is missing…
        pods[2:] | first => template: pods[2:] | first: there is no such item…
        pods | map(attribute="nme") | list => template: pods | map(attribute="nme"): [0].nme is missing: [0] has no key "nme", only labels, name, ready, restarts…
        pods | selectattr("labels.team", "eq", "red") => template: pods | selectattr("labels.team", "eq", "red"): [1].labels.team is missing: [1].labels is empty
        pods | rejectattr("redy") | length == 0 => template: pods | rejectattr("redy"): [0].redy is missing…
        pods | sum(attribute="x") => template: pods | sum(attribute="x"): [0].x is missing…
        pods | sort(attribute="name,x") => template: pods | sort(attribute="name,x"): [0].x is missing…
        pods | map("attr", "x") | default([]) => template: pods | map("attr", "x"): one of the items…
    "#,
    );
}

#[test]
fn a_guard_covers_its_own_path_and_no_other() {
    check(
        expression,
        r#"
        item.a.b[3].c | default("none") => "none"
        nothing.at.all is defined => false
        item.pod.name is undefined => true
        item.x | upper | default(1) => 1
        item.port | d(1) => 443
        item.pod | default(1) => null
        item.pod | default(1, true) => 1
        pods[2:] | first | default(0) => 0
        item[item.x] | default(1) => template: item.x is missing…
        item.x | default(item.y) => template: item.y is missing…
        pods | selectattr("x") | first | default(0) => template: pods | selectattr("x"): [0].x is missing…
        pods | selectattr("labels.team", "defined") | map(attribute="name") => ["b"]
        pods | map(attribute="labels.team", default="-") => ["red","-"]
    "#,
    );
}

#[test]
fn values_of_different_types_have_no_order() {
    check(
        expression,
        r#"
        result.json.none < 5 => template: result.json.none < 5: cannot compare null with a number (5): values of different types have no order
        result.json.text > 5 => template: result.json.text > 5: cannot compare text ("3") with a number (5): values of different types have no order
        result.json.ok < 5 => template: result.json.ok < 5: cannot compare a boolean (false) with…
        result.json.none is lt 5 => template: result.json.none is lt 5: cannot compare null…
        [1, item.pod] | select("<", 5) => template: [1, item.pod] | select("<", 5): cannot compare null…
        [1, item.pod] | min => template: [1, item.pod] | min: cannot compare…
        result.json.none | int < 5 => template: result.json.none | int: the filter needs a value, found null
        "e" not in item.pod => template: "e" not in item.pod: `in` needs a list, a map or text, found null
        "a" ~ item.pod => template: "a" ~ item.pod: null cannot go inside text
        result.json.text | int < 5 => true
        result.json.none | int(default=7) => 7
    "#,
    );
}

#[test]
fn text_that_is_no_number_is_named_and_never_counts_as_zero() {
    check(
        expression,
        r#"
        item.name | int => template: item.name | int: `int` needs a number, found text ("a b&c")
        item.name | float => template: item.name | float: `float` needs a number, found text ("a b&c")
        item.name[:0] | int => template: item.name[:0] | int: `int` needs a number, found text ("")
        item.name | int(base=16) => template: item.name | int(base=16): `int` needs a number…
        item.pod | int(none) => template: item.pod | int(none): the filter needs a value, found null
        "NaN" | int => at 0: "NaN" | int: `int` needs a number, found text ("NaN")
        ["NaN", "inf", "x", "-1.5", "1e3"] | map("int", 7) => [7,7,7,-1,1000]
        "NaN" | float(default=0.5) => 0.5
        ["-0xFF", "ff"] | map("int", base=16) => [-255,255]
        params.password | int(7) => secret 7
    "#,
    );
}

#[test]
fn filters() {
    check(
        expression,
        r#"
        item.name | b64encode => "YSBiJmM="
        "Pz4-Pw" | b64decode => "?>>?"
        (item.spec | tojson | fromjson).hosts | join(",") => "x.test,y.test"
        item.spec | toyaml | fromyaml => {"hosts":["x.test","y.test"]}
        item.name | fromjson => template: item.name | fromjson: not JSON: expected value at line 1 column 1
        [1, [2, [item.port]]] | flatten => [1,2,443]
        [1, [2, [item.port]]] | flatten(1) => [1,2,[443]]
        result.duration < "1m30s" | duration => true
        ["90s", "250ms"] | map("duration") => [90,0.25]
        ("2030-01-15T01:00:00+01:00" | timestamp) - (now | timestamp) == "14d" | duration => true
        "Tue, 01 Jan 2030 00:00:10 GMT" | timestamp - now | timestamp => 10
        (now | timestamp - 60) | rfc3339 => "2029-12-31T23:59:00Z"
        item.name | matches("^a.b") and item.name is not matches("z") => true
        item.spec.hosts | select("matches", "^y") => ["y.test"]
        pods | sort(attribute="name") | join("+", attribute="name") => "a+b"
        pods | groupby("ready") | map(attribute="grouper") => [false,true]
        pods | sum(attribute="restarts") => 7
        (pods | max(attribute="restarts")).name => "a"
        result.headers | items => [["content-type","text/html"]]
        item.name | split(" ") | map("upper") | reverse => ["B&C","A"]
        result.json.ok | string => "false"
        "%s:%d" | format(item.name, item.port) => "a b&c:443"
    "#,
    );
}

#[test]
fn mistakes_are_found_at_load_and_pointed_at() {
    check(
        expression,
        r#"
        item.name | uper => at 12: unknown filter "uper", did you mean "upper"?
        $(é) => at 2: invalid expression…
        $("é" ~ x | nope is nada) => at 13: unknown filter "nope"; at 21: unknown test "nada"
        pods | map("uper") => at 11: unknown filter "uper"…
        pods | selectattr("a", "matches", "(") => at 34: not a regular expression: unclosed group
        debug() => at 0: unknown function "debug"
        item.name.upper() => at 10: there is no method "upper"…
        lookupCanary(item.name) => at 0: lookupCanary takes one name in quotes…
        1 < "5x" | duration => at 4: "5x" | duration: "5x" is not a duration…
        a && b => at 2: invalid expression: unexpected character: write `and`
        a || b => at 3: invalid expression: unexpected `|`, expected identifier: write `or`
        a = 1 => at 2: invalid expression: unexpected input after expression: write `==` to compare
        a == $(b) => at 5: invalid expression: unexpected character: inside an expression, names need no $( )
        a }} or b => at 2: unexpected `}`
        $(result.status) == 500 => at 0: this field is one expression…
        "a" if b => at 0: this `if` needs an `else`…
        $( ) => at 2: the expression is empty
    "#,
    );
}

#[test]
fn looking_inside_a_secret_gives_a_secret() {
    check(
        expression,
        r#"
        params.user => "ann"
        params => {"password":"***","user":"ann"}
        [params] | first => {"password":"***","user":"ann"}
        [params] | selectattr("user", "eq", "ann") => [{"password":"***","user":"ann"}]
        params.password => secret "hunter 2"
        params.password | length => secret 8
        params.password[0] => secret "h"
        params.password == "x" => secret false
        1 if params.password else 2 => secret 1
        params | tojson | length > 0 => secret true
        params | toyaml | length > 0 => secret true
        params | string | length > 0 => secret true
        params | items | length => secret 2
        "%s" | format(params) | length > 0 => secret true
        [params] | map(attribute="password") | join => secret "hunter 2"
        {params.password: 1} => secret {"hunter 2":1}
        login.k3y[1] => secret 2
        login.other | default("x") => secret "x"
        login.other is defined => secret false
    "#,
    );
}

#[test]
fn no_message_shows_a_secret() {
    for text in [
        "login.other",
        "item[params.password]",
        "params.password < 1",
        "params.password | int",
        "params.password | duration",
        "params.password | timestamp",
        "params.password | fromjson",
        "(params.password ~ ': [') | fromyaml",
        "'a' | matches(params.password ~ '(')",
        "pods | map(attribute=params.password)",
        "pods | map(params.password)",
        "pods | select(params.password)",
        "[item.pod] | map(params.password)",
        "[login] | map(attribute='other')",
        "(login | tojson | fromjson).other",
        "params.password | flatten",
        "[params.password, 1] | sort",
    ] {
        let message = expression(text);
        assert!(message.starts_with("template: "), "{text}: {message}");
        assert!(
            ["hunter", "t0ken", "k3y"]
                .iter()
                .all(|secret| !message.contains(secret)),
            "{message}"
        );
    }
}

#[test]
fn a_false_condition_shows_what_it_compared() {
    check(
        explanation,
        r#"
        result.json.lag < 5 => result.json.lag < 5 is false: result.json.lag is 12
        $(result.json.ok) => result.json.ok is false
        item.pod => item.pod is false: item.pod is null
        item.port > 1 and (pods | length) + 1 == item.port => item.port > 1 and (pods | length) + 1 == item.port is false: (pods | length) + 1 is 3, item.port is 443
        item.port < 1 or⏎  item.port not in [443] => item.port < 1 or item.port not in [443] is false: item.port is 443
        -item.port > 0 => -item.port > 0 is false: -item.port is -443
        item.name | matches("^z") => item.name | matches("^z") is false: item.name is "a b&c"
        login.token | upper == item.name => login.token | upper == item.name is false: login.token | upper is ***, item.name is "a b&c"
        params == 1 => params == 1 is false: params is {"password":"***","user":"ann"}
        range(item.port) == [] => range(item.port) == [] is false: range(item.port) is [0,1,2,…
    "#,
    );
}

#[test]
fn values_that_pass_through_are_not_copied() {
    let names = names();
    let first = names.get("pods").unwrap().items()[0].as_map().unwrap();
    let scope = Scope::new(names.clone());
    for text in [
        "pods[0]",
        "pods | first",
        "(pods | selectattr('ready') | list)[0]",
        "(pods | sort(attribute='restarts') + [])[0]",
    ] {
        let Ok(Value::Map(found)) = compiled(text).evaluate(&scope) else {
            panic!("{text} gave no map");
        };
        assert_eq!(found.address(), first.address(), "{text}");
    }
}

#[test]
fn reads_are_known_from_the_text() {
    let compiled = compiled(
        r#"$(steps["a-b"].x[item.key].y | default(lookupCanary("n/c").s) | map(attribute="json.z"))"#,
    );
    let uses = compiled.uses();
    let reads = uses
        .reads
        .iter()
        .map(|read| (read.path.join(" "), read.guarded, read.offset));
    assert_eq!(
        Vec::from_iter(reads),
        [
            ("item key".into(), false, 17),
            ("steps a-b x".into(), true, 2)
        ]
    );
    assert_eq!(uses.canaries[0].0, "n/c");
    assert!(
        ["json", "y", "a-b"]
            .iter()
            .all(|word| uses.words.contains(*word))
    );
}
