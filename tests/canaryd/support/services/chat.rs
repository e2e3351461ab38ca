//! What the chat services accept, and what they make of it.

use regex::Regex;
use serde_json::{Value, json};

use super::{Accepted, Kind, Refusal, Request, SECRET, require, text};
use crate::support::binary::list;

const URL: &str = r"https?://[^\s<>|)]+";

pub(super) fn slack(request: &Request) -> Result<Accepted, Refusal> {
    require(
        request.uri.path() == Kind::Slack.path(),
        403,
        "invalid_token",
    )?;
    let body = request.json();
    require(body.is_object(), 400, "invalid_payload")?;
    let (fallback, blocks) = (text(&body["text"]), list(&body["blocks"]));
    require(!fallback.is_empty() || !blocks.is_empty(), 400, "no_text")?;
    require(blocks.len() <= 50, 400, "invalid_blocks")?;
    let mut seen = Accepted::new(body.clone(), String::new());
    seen.pings = found("<[!@][^>]*>", fallback);
    seen.links = match body["parse"] == "none" {
        true => found(&format!("<{URL}"), fallback),
        false => found(URL, fallback),
    };
    for block in blocks {
        require(block["type"] == "rich_text", 400, "invalid_blocks")?;
        let sections = list(&block["elements"]).iter();
        for element in sections.flat_map(|section| list(&section["elements"])) {
            let words = text(&element["text"]);
            match text(&element["type"]) {
                "text" if (1..=3000).contains(&utf16(words).len()) => {}
                "link" if element["url"].is_string() => {
                    seen.links.push(text(&element["url"]).into())
                }
                "broadcast" | "user" | "usergroup" => seen.pings.push(element.to_string()),
                _ => return Err((400, "invalid_blocks".into())),
            }
            seen.text += words;
        }
    }
    Ok(seen)
}

pub(super) fn discord(request: &Request) -> Result<Accepted, Refusal> {
    let error = |code: u32, message: &str| json!({"code": code, "message": message});
    let is_known = request.uri.path() == Kind::Discord.path();
    require(is_known, 401, error(50027, "Invalid Webhook Token"))?;
    let body = request.json();
    let content = text(&body["content"]);
    require(
        !content.is_empty(),
        400,
        error(50006, "Cannot send an empty message"),
    )?;
    require(
        utf16(content).len() <= 2000,
        400,
        error(50035, "Invalid Form Body"),
    )?;
    let mut seen = Accepted::new(body.clone(), String::new());
    // Every other part is inline code, where nothing is interpreted.
    for (index, part) in content.split('`').enumerate() {
        if index % 2 == 1 {
            seen.text += part;
            continue;
        }
        seen.text += &part.replace("**", "");
        seen.links.extend(found(URL, part));
    }
    if body["allowed_mentions"]["parse"] != json!([]) {
        seen.pings = found(r"@everyone|@here|<@[!&]?\d+>", content);
    }
    Ok(seen)
}

/// The real webhook accepts any card, and its workflow fails afterwards. Here that is a refusal.
pub(super) fn teams(request: &Request) -> Result<Accepted, Refusal> {
    let error = |code: &str| json!({"error": {"code": code}});
    require(
        request.query()["sig"] == SECRET,
        401,
        error("AuthorizationFailed"),
    )?;
    let size = 2 * utf16(&request.body).len();
    require(size <= 28 << 10, 413, error("RequestEntityTooLarge"))?;
    let body = request.json();
    let (attachment, mismatch) = (&body["attachments"][0], error("TriggerInputSchemaMismatch"));
    let card = &attachment["content"];
    let is_card = body["type"] == "message"
        && attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
        && card["type"] == "AdaptiveCard";
    require(is_card, 400, mismatch.clone())?;
    let mut seen = Accepted::new(body.clone(), String::new());
    for block in list(&card["body"]) {
        require(block["type"] == "RichTextBlock", 400, mismatch.clone())?;
        (seen.text).extend(list(&block["inlines"]).iter().map(|run| text(&run["text"])));
        seen.text.push('\n');
    }
    let function = Regex::new(r"\{\{(DATE|TIME)\([^)]*\)\}\}").unwrap();
    seen.text = function.replace_all(&seen.text, "(a date)").into_owned();
    (seen.pings).extend(
        list(&card["msteams"]["entities"])
            .iter()
            .map(Value::to_string),
    );
    (seen.links).extend(
        list(&card["actions"])
            .iter()
            .map(|it| text(&it["url"]).into()),
    );
    Ok(seen)
}

pub(super) fn telegram(request: &Request) -> Result<Accepted, Refusal> {
    let expect = |holds: bool, status: u16, why: &str| {
        let error = json!({"ok": false, "error_code": status, "description": why});
        require(holds, status, error)
    };
    expect(
        request.uri.path() == Kind::Telegram.path(),
        401,
        "Unauthorized",
    )?;
    let body = request.json();
    let is_known = body["chat_id"] == -1_001_234_567_890_i64;
    expect(is_known, 400, "Bad Request: chat not found")?;
    let mut units = utf16(text(&body["text"]));
    expect(!units.is_empty(), 400, "Bad Request: message text is empty")?;
    expect(units.len() <= 4096, 400, "Bad Request: message is too long")?;
    // It parses no markup, so it takes none.
    let bad_markup = "Bad Request: can't parse entities";
    expect(body["parse_mode"].is_null(), 400, bad_markup)?;
    for entity in list(&body["entities"]).iter().take(100) {
        let [start, length] = ["offset", "length"].map(|it| entity[it].as_u64().unwrap() as usize);
        let covered = units.get(start..start + length);
        let is_whole = covered.is_some_and(|covered| String::from_utf16(covered).is_ok());
        expect(is_whole, 400, bad_markup)?;
        if entity["type"] == "code" {
            units[start..start + length].fill(b' '.into());
        }
    }
    let outside_code = String::from_utf16_lossy(&units);
    Ok(Accepted {
        pings: found(r"@\w+|\B/\w+@\w+", &outside_code),
        links: found(URL, &outside_code),
        ..Accepted::new(body.clone(), text(&body["text"]).into())
    })
}

fn found(pattern: &str, text: &str) -> Vec<String> {
    let pattern = Regex::new(pattern).unwrap();
    (pattern.find_iter(text).map(|it| it.as_str().into())).collect()
}

fn utf16(text: &str) -> Vec<u16> {
    text.encode_utf16().collect()
}
