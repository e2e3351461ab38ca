//! CEL as its definition and cel-go have it, and the one place where it is stricter: division.

use super::cel::cel;
use super::check;

#[test]
fn durations_are_read_as_in_go() {
    check(
        cel,
        r#"
        ["1h30m", "+1.5h", "-.5s", "5.s", "0", "-0", "1µs1μs1us1ns"].map(d, string(duration(d))) => ["5400s","5400s","-0.5s","5s","0s","0s","0.000003001s"]
        duration("1.001s") == duration("1001ms") => true
        int(duration("-2562047h47m16.854775808s")) => -9223372036854775808
        duration("1h30") => at 9: "1h30" is not a duration: give each number a unit of h, m, s, ms, us or ns
        ["", "1", "s", ".s", "1d", "1h ", "1h-30m", "--1s", "1e3s", "infs", "1.2.3s", "1H", "1hh"].exists(d, duration(d) == duration(d)) => template: duration(d): "" is not a duration…
        duration("2562048h") => at 9: the duration is out of range…
        duration("2562047h") + duration("1h") => template: duration("2562047h") + duration("1h"): the result is out of range
        [duration("100m").getHours(), duration("100m").getMinutes(), duration("1.5s").getMilliseconds()] => [1,100,1500]
    "#,
    );
}

#[test]
fn a_timestamp_is_read_in_utc_unless_a_zone_is_given() {
    check(
        |parts| {
            cel(&format!(
                r#"[timestamp("2026-01-01T00:00:00+02:00")].map(t, {parts})[0]"#
            ))
        },
        r#"
        [t.getFullYear(), t.getMonth(), t.getDate(), t.getDayOfMonth(), t.getDayOfYear(), t.getDayOfWeek(), t.getHours()] => [2025,11,31,30,364,3,22]
        [t.getHours("+02:00"), t.getHours("Asia/Tokyo"), t.getMinutes("-00:30"), t.getHours("UTC")] => [0,7,30,22]
        [(t + duration("1h")).getHours(), (duration("1h") + t).getHours(), (t - duration("1h")).getHours()] => [23,23,21]
        [string(t), int(t), timestamp(int(t)) == t] => ["2025-12-31T22:00:00Z",1767218400,true]
        t.getHours("Mars") => template: t.getHours("Mars"): unknown time zone Mars
    "#,
    );
}

#[test]
fn maps_lists_and_their_order() {
    check(
        cel,
        r#"
        {"a": 1, "a": 2} => template: "a": the map has this key twice
        {item.port: 1, 443u: 2} => template: 443u: the map has this key twice
        {true: 1, !false: 2} => template: !false: the map has this key twice
        {?"a": optional.none(), "a": 2} => {"a":2}
        {1.5: 1} => template: 1.5: expected a key, found double
        [{1: "a", "1": "b"}[1.0], [7, 8][1.0], [7, 8][1u]] => ["a",8,8]
        [7, 8][0.5] => template: [7, 8][0.5] is missing…
        [1] < [2] => template: [1] < [2]: `<` does not take (list, list)
        [] >= [] => template: [] >= []: `>=` does not take (list, list)
        {} <= {} => template: {} <= {}: cannot compare…
        [false < true, b"a" < b"b", -1 < 1u, 1u < 1.5, 9223372036854775808u == 9223372036854775808.0] => [true,true,true,true,true]
        result.headers.`content-type` + string(has(steps.`a-b`)) => "text/htmltrue"
    "#,
    );
}

#[test]
fn types_have_names() {
    check(
        cel,
        r#"
        type (1) == int => true
        type⏎(pods) == list // a list⏎ => true
        type(timestamp(now)) == google.protobuf.Timestamp && type(duration("1s")) == google.protobuf.Duration => true
        [type(7 / 2), type(7u / 2u), type(int), type(optional.none())] => ["int","uint","type","optional_type"]
        "type(" + list => template: list is not defined…
    "#,
    );
}

#[test]
fn positions_in_text_count_characters() {
    check(
        cel,
        r#"
        ["".indexOf("a", 0), "éa".indexOf("a", 2), "éa".indexOf("", 2), "éaéa".indexOf("a", 2), "".indexOf("")] => [-1,-1,2,3,0]
        ["éaéa".lastIndexOf("éa", 1), "éaéa".lastIndexOf("éa", 2), "éa".lastIndexOf(""), "éa".lastIndexOf("", 1), "aé".lastIndexOf("b", 1)] => [0,2,2,1,-1]
        "a".indexOf("a", 2) => template: "a".indexOf("a", 2): the index is out of range
        "a".lastIndexOf("a", -1) => template: "a".lastIndexOf("a", -1): the index is out of range
        ["éa".split(""), "éab".split("", 2), "".split(""), "".split(","), "a,b".split(",", 0), "a,b".split(",", -1)] => [["é","a"],["é","ab"],[],[""],[],["a","b"]]
    "#,
    );
}

#[test]
fn the_extensions_that_flux_enables() {
    check(
        cel,
        r#"
        [sets.contains([], []), sets.contains([], [1]), sets.contains([1, 2, 3], [3u, 1.0, 1]), sets.contains([[1], [2]], [[2.0]])] => [true,false,true,true]
        [sets.equivalent([1], [1, 1]), sets.equivalent([1, 2], [1]), sets.equivalent([1], [1, 2])] => [true,false,false]
        [sets.intersects([1], []), sets.intersects(item.spec.hosts, ["z", "y.test"])] => [false,true]
        sets.contains(item.name, ["a"]) => template: sets.contains(item.name, ["a"]): `sets.contains` does not take (string, list)
        sets.contains(login.k3y, [1]) => secret true
        [base64.encode(b"hello"), string(base64.decode("aGVs\nbG8=")), base64.decode("aGVsbG8") == b"hello"] => ["aGVsbG8=","hello",true]
        base64.decode("a?") => template: base64.decode("a?"): not base64…
        base64.decode(params.password) => template: base64.decode(params.password): not base64 (the value is sensitive, so no more is shown)
        json.encode({"a": [1u, "b"]}) => "{\"a\":[1,\"b\"]}"
        json.encode(params).size() > 0 => secret true
        [pods.first().name, pods.last().name, [].last(), [].first().hasValue()] => ["b","a",null,false]
        [optional.unwrap([item.?x, item.?port]), [item.?port].unwrapOpt()] => [[443],[443]]
        optional.ofNonZeroValue(timestamp("0001-01-01T00:00:00Z")).hasValue() => false
    "#,
    );
}

#[test]
fn a_lost_fraction_never_meets_a_double() {
    check(
        |text| {
            let found = cel(&format!("[99].map(used, [100].map(total, {text})[0])[0]"));
            let is_refused = found.starts_with("template: ") && found.contains("needs double()");
            if is_refused { "refused".into() } else { found }
        },
        r#"
        used / total < 0.9 => refused
        result.duration >= used / total => refused
        used / total != 0.99 => refused
        used / total in [0.0] => refused
        [used / total] == [0.0] => refused
        1 - used / total > 0.1 => refused
        -(used / total) > -0.9 => refused
        uint(used) / uint(total) < 0.9 => refused
        double(used / total) < 0.9 => refused
        used / total * 100.0 < 90.0 => refused
        used / total * 100 < 90 => refused
        100 * (1 - used / total) > 10 => refused
        (total > 0 ? used / total : 0) < 0.9 => refused
        [used].map(one, one / total).all(share, share < 0.9) => refused
        {"share": used / total}.?share.orValue(0) < 0.9 => refused
        double(used) / total < 0.9 => refused
        double(used) / double(total) < 0.9 => false
        [used / 10 < 10, used / 10, used * 100 / total, used / 10 % 2, string(used / 10)] => [true,9,99,1,"9"]
        [used / 100 * 100, (used / 100 + 1) * 100, used / 10 * 10] => [0,100,90]
        [int(used / total) < 0.9, total / 10 > 9.5] => [true,true]
        [[5, 6][used / 50], {used / 50: 2}[1], "%d".format([used / 50]), "abc".substring(used / 50)] => [6,2,"1","bc"]
    "#,
    );
}
