//! The demo's public page, in a browser. `SCREENSHOTS=folder` keeps pictures of it.

use super::{Public, component};
use crate::support::binary::list;
use crate::support::browser::Browser;
use crate::support::demo::Demo;

#[test]
fn the_demos_page_fits_any_screen_and_says_what_is_made_up() {
    let demo = Demo::start();
    let printed = demo.printed("public page");
    let public = Public(printed["http://".len()..printed.len() - 1].into());
    let summary = public.await_states(
        "Blog=outage Pay=outage Shop=operational Checkout=operational API=partialOutage \
         Regional stores=partialOutage",
    );
    assert!(summary["madeUpUntil"].is_string());
    assert_eq!(
        component(&summary, "API")["outages"][0]["state"],
        "partialOutage"
    );
    let days = list(&component(&summary, "Checkout")["days"]);
    assert!(days.iter().any(|day| day["state"] == "operational"));
    assert!(public.get("/feed.atom").body.contains("[Made up]"));

    let Some(browser) = Browser::start() else {
        return;
    };
    for (screen, width) in [("phone", 390), ("desktop", 1100)] {
        for scheme in ["light", "dark"] {
            browser.resize(width, 900);
            browser.prefer(scheme);
            browser.open(&printed);
            browser.see(".made-up", "is made up");
            browser.click("summary");
            browser.see("details", "UTC");
            let fits = "document.documentElement.scrollWidth <= innerWidth";
            assert_eq!(browser.eval(fits), true, "{screen}");
            browser.picture(&format!("public-{screen}-{scheme}"));
        }
    }
    let heights =
        "new Set([...document.querySelectorAll('.legend i')].map(it => it.offsetHeight)).size";
    assert_eq!(
        browser.eval(heights),
        6,
        "colour alone tells some states apart"
    );
    assert_eq!(browser.complaints(), [""; 0]);
}
