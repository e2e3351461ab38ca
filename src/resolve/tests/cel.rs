//! The language of `${ … }`, and YAML text that holds it.

use super::limits::many_items;
use super::{
    Diagnostics, Dialect, Expression, Path, Scope, Template, check, compiled, explanation,
    expression, names, outcome,
};

pub(super) fn cel(text: &str) -> String {
    outcome(
        |at, found| Expression::compile_cel(&text.into(), at, found),
        Expression::evaluate,
    )
}

fn yaml(text: &str) -> String {
    outcome(
        |at, found| Template::compile_yaml(text, Dialect::Canaryd, at, found),
        Template::render,
    )
}

#[test]
fn keys_flatten_and_health() {
    check(
        cel,
        r#"
        pods[0].labels.keys() => ["team"]
        login.keys() => secret ["k3y","token"]
        [[1], 2, [[3]]].flatten() => [1,2,[3]]
        [login.k3y].flatten() => secret [1,2]
        k8s.isHealthy({"apiVersion": "a.test/v1", "kind": "A", "status": {"conditions": [{"type": "Ready", "status": "True"}]}}) => true
        k8s.getHealth({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Failed"}}).state => "Degraded"
        k8s.unhealthy([]) => []
        "#,
    );
    assert!(cel("k8s.isHealthy(item.pod)").contains("does not take (null_type)"));
}

#[test]
fn what_is_no_kubernetes_object_has_no_health() {
    for text in [
        "k8s.isHealthy(item)",
        "k8s.getHealth({'kind': 'Deployment'})",
        "k8s.unhealthy(['web'])",
        "k8s.unhealthy([null])",
    ] {
        let found = cel(text);
        assert!(found.contains("expected a Kubernetes object"), "{found}");
    }
}

#[test]
fn operators_and_macros() {
    check(
        cel,
        r#"
        item.port + 1 => 444
        ${ {"p": item.port}.p / 2 } => 221
        $(item.port | string) => "443"
        result.duration * 2.0 < 1 && result.status in [200u, 204u] ? "up" : "down" => "up"
        pods.filter(p, p.name == "a")[0].restarts => 5
        item.spec.hosts.map(h, h + ":443") => ["x.test:443","y.test:443"]
        pods.map(p, p.ready, p.name) + ["z"] => ["b","z"]
        pods.all(p, pods.exists(q, q.restarts >= p.restarts)) && pods.exists_one(p, p.ready) => true
        pods.exists(p, p.labels.team == "red") && [pods[1], pods[0]].exists(p, p.labels.team == "red") => true
        item.nothing || true => true
        item.spec.map(k, k) => ["hosts"]
        [has(item.spec), has(item.x), "team" in pods[0].labels] => [true,false,true]
        {1: "a", true: "b"}[1] + string(size(pods)) + string("é".size()) => "a21"
        [type(item.port) == int, type(item.pod) == null_type, type(pods) == map] => [true,true,false]
        [[1u], {"a": 1u}] == [[1], {"a": 1.0}] => true
        lookupCanary("other").probe.passed => ["h"]
        timestamp(now) + duration("36h") => "2030-01-02T12:00:00Z"
        [now].map(t, timestamp(t)).all(t, t - timestamp("2029-12-31T00:00:00Z") >= duration("24h")) => true
        [timestamp(now).getFullYear(), duration("90s"), b"hi", bool("true"), double(1), uint(1), dyn(1)] => [2030,"90s","aGk=",true,1.0,1,1]
        string(bytes(item.name)) => "a b&c"
        r"\" + '''}'''  // a comment => "\\}"
    "#,
    );
}

#[test]
fn optionals() {
    check(
        cel,
        r#"
        pods.map(p, p.labels.?team.orValue("-")) => ["red","-"]
        item.?a.b.c.hasValue() => false
        pods[?5].name.or(pods[?0].name).value() => "b"
        item.?port.orValue(item.nothing) => 443
        [?item.?x, ?item.?port, ?optional.ofNonZeroValue("")] => [443]
        {?"x": item.?x, ?"y": optional.of(1), ?"z": optional.none()} => {"y":1}
        item.?port.optMap(p, p + 1).optFlatMap(p, optional.of([p])) => [444]
        item.?x => null
        item.?x.value() => template: item.?x.value(): the optional is empty
    "#,
    );
}

#[test]
fn the_whole_strings_extension() {
    check(
        cel,
        r#"
        ["héllo".charAt(1), "hello".indexOf("l"), "hello".indexOf("l", 3), "hello".lastIndexOf("l"), "hello".lastIndexOf("l", 2)] => ["é",2,3,3,2]
        ["Aé".lowerAscii(), "aé".upperAscii(), " a ".trim(), "ab".reverse(), strings.quote("a\n")] => ["aé","Aé","a","ba","\"a\\n\""]
        ["aaa".replace("a", "b"), "aaa".replace("a", "b", 2), "hello".substring(3), "hello".substring(1, 3)] => ["bbb","bba","lo","el"]
        ["a.b.c".split("."), "a.b.c".split(".", 2)] => [["a","b","c"],["a","b.c"]]
        [item.spec.hosts.join(), item.spec.hosts.join(" ")] => ["x.testy.test","x.test y.test"]
        "%s:%d %.1f %s".format([item.name, item.port, 0.26, item.spec]) => "a b&c:443 0.3 {hosts: [x.test, y.test]}"
        item.name.startsWith("a") && item.name.endsWith("c") && item.name.contains("&") && item.name.matches("^a.b") => true
    "#,
    );
}

#[test]
fn faults_name_their_cause() {
    check(
        cel,
        r#"
        "é" == item.spec.host => template: item.spec.host is missing: item.spec has no key "host", only hosts, did you mean "hosts"?
        pods.all(p, p.redy) => template: p.redy is missing: p has no key "redy"…
        pods.filter(p, false)[0].name => template: pods.filter(p, false)[0] is missing: pods.filter(p, false) is a list of length 0
        has(item.x.y) => template: item.x is missing…
        result.json.none < 5 => template: result.json.none < 5: cannot compare null with a number (5): values of different types have no order
        (item.name) + -1 => template: (item.name) + -1: `+` does not take (string, int)
        item.port && true => template: item.port: expected bool, found int
        [result.duration / 0.0] => template: result.duration / 0.0: the result is not a finite number
        item.port / 0 => template: item.port / 0: division by zero
        item.port * 9223372036854775807 => template: item.port * 9223372036854775807: the result is out of range
        pods.lowerAscii() => template: pods.lowerAscii(): `lowerAscii` does not take (list)
        item.pod.map(x, x) => template: item.pod: expected a list or a map, found null_type
        "é" + item.name.lowerAsci() => at 17: unknown function "lowerAsci", did you mean "lowerAscii"?
        ${ item.port.string() } => at 13: unknown function "string": write string(x)
        "é" +⏎ "é" + * 1 => at 15: invalid CEL…
        item. => at 5: invalid CEL…
        1 + => at 3: invalid CEL: unexpected end
        pods.all(1, true) => at 5: this takes a variable and an expression…
        item.name.matches("(") => at 18: not a regular expression: unclosed group
        duration("soon") => at 9: …
        lookupCanary(item.name) => at 0: lookupCanary takes one name in quotes…
        Pod{name: 1} => at 3: there are no message types…
    "#,
    );
}

#[test]
fn looking_inside_a_secret_gives_a_secret() {
    check(
        cel,
        r#"
        [params].filter(p, p.user == "ann") => [{"password":"***","user":"ann"}]
        params.password.size() => secret 8
        params.password == "x" ? 1 : 2 => secret 2
        has(login.token) => secret true
        login.k3y.map(n, n * 2) => secret [2,4]
        "%s".format([params]).size() > 0 => secret true
        [params.password].join() => secret "hunter 2"
        [login].map(l, l.other) => template: l.other is missing (the value is sensitive, so its keys are not shown)
        login.map(key, item[key]) => template: item[key] is missing (the value is sensitive…
        int(params.password) => template: int(params.password): it failed (the value is sensitive, so no more is shown)
    "#,
    );
}

#[test]
fn a_false_condition_shows_what_it_compared() {
    check(
        explanation,
        r#"
        ${result.json.lag < 5 && true} => result.json.lag < 5 && true is false: result.json.lag is 12
        ${size(pods) in [0, 1]} => size(pods) in [0, 1] is false: size(pods) is 2
        ${pods.all(p, p.restarts < 3)} => pods.all(p, p.restarts < 3) is false: p.restarts is 5
        ${[{"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "n"}}].all(o, k8s.isHealthy(o))} => [{"apiVersion": "a/v1", "kind": "A", "metadata": {"name": "n"}}].all(o, k8s.isHealthy(o)) is false: o is "n, Progressing…
        ${!has(item.port)} => !has(item.port) is false: has(item.port) is true
        ${login.token.size() == item.port} => login.token.size() == item.port is false: login.token.size() is ***, item.port is 443
        ${login.k3y.all(n, n > 1)} => login.k3y.all(n, n > 1) is false: login.k3y is ***
    "#,
    );
}

#[test]
fn reads_leave_out_a_macros_own_variables() {
    let compiled = compiled(r#"${steps["a-b"].list.all(x, x.json == params.?p && has(item.url))}"#);
    let reads = compiled
        .uses()
        .reads
        .iter()
        .map(|read| format!("{} {} {}", read.path.join("/"), read.guarded, read.offset));
    assert_eq!(
        Vec::from_iter(reads),
        [
            "steps/a-b/list false 2",
            "params/p true 37",
            "item/url true 54"
        ]
    );
    assert!(compiled.uses().words.contains("json"));
}

#[test]
fn limits_hold() {
    let hundred = format!("[{}]", "0,".repeat(100));
    let nested = format!("{hundred}.all(x, ").repeat(5);
    for (text, expected) in [
        (format!("1{}", "+1".repeat(256)), "257"),
        (format!("item{}.hasValue()", ".?a".repeat(254)), "false"),
        (format!("{}1", "false ? 0 : ".repeat(256)), "1"),
        (format!("{}1{}", "[".repeat(32), "]".repeat(32)), "[[["),
        (format!("1{}", "+1".repeat(257)), "limit of 256 operators"),
        (format!("{}1", "(".repeat(16_000)), "limit of 32"),
        (format!("{nested}true))))) || true"), "limit: "),
        (format!("now{}", ".replace('', now)".repeat(9)), "limit: "),
        (format!("[now]{}", ".map(x, x + x)".repeat(60)), "limit: "),
        (format!("[now]{}", ".map(x, [x, x])".repeat(60)), "limit: "),
        (format!("[1u]{}", ".map(x, [x, x])".repeat(60)), "limit: "),
        (
            format!("'%s'.format([now]{})", ".map(x, [x, x])".repeat(60)),
            "limit: ",
        ),
        (
            format!("[1]{}", ".map(x, [[[[[[[[x]]]]]]]])".repeat(60)),
            "deeper than the limit",
        ),
    ] {
        let found = expression(&format!("${{{text}}}"));
        assert!(found.contains(expected), "{}: {found}", &text[..20]);
    }
}

#[test]
fn macros_over_the_longest_list_fit() {
    let root = Scope::new(names());
    let scope = root.with("many", many_items());
    let text =
        "${many.filter(x, x.rank >= 100 && size(many) > 0).map(x, x.host.upperAscii() + ':443')}";
    assert_eq!(
        compiled(text)
            .evaluate(&scope)
            .map(|list| list.items().len()),
        Ok(199_900)
    );
}

#[test]
fn the_shape_of_yaml_is_fixed_before_values_go_in() {
    check(
        yaml,
        r#"
        ${item.port}⏎ => 443
        - host: "m.${item.name}.test"⏎  port: $(item.port) => [{"host":"m.a b&c.test","port":443}]
        [${item.port}, "${item.port}", '$(item.port)', !!str ${item.port}, -${item.port}, ${1}.${2}] => [443,"443","443","443","-443","1.2"]
        a: |-⏎  ${item.port}⏎b: ${result.json.text} => {"a":"443","b":"3"}
        a: ${"x\nb: 1"}⏎c: "${'", d: "'}" => {"a":"x\nb: 1","c":"\", d: \""}
        a: &x ${ {"k": [1]} } # ${nothing(}⏎b: *x => {"a":{"k":[1]},"b":{"k":[1]}}
        $(item.port)${item.port} $${x} $$(y) => "443443 ${x} $(y)"
        a: "${pods}" => template: pods: a list cannot go inside text…
        a: ${params.password} => {"a":"***"}
        a: 1⏎${item.name}: 2 => at 5: an expression cannot be part of a key…
        a: ${item.port + 1000}⏎a: 2 => at 23: the text around the expressions is not YAML…
        a: ${nope()} => at 5: unknown function "nope"…
    "#,
    );
}

#[test]
fn in_greenhouses_documents_only_cel_is_an_expression() {
    let compile = |at: &Path, found: &mut Diagnostics| {
        Template::compile_yaml("$(POD) $$(IP ${item.port}", Dialect::Greenhouse, at, found)
    };
    assert_eq!(outcome(compile, Template::render), r#""$(POD) $$(IP 443""#);
}
