//! The HTTP requests for a scope. kube's builder escapes the names and selectors in them.

use kube::core::params::{GetParams, ListParams, WatchParams};
use kube::core::{ApiResource, DynamicObject, Request, Resource};

use super::kinds::split_api_version;
use super::scope::{Detail, Scope};

pub(crate) type BuiltRequest = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

/// The builder for one kind's objects in a namespace, or in all.
pub(crate) fn collection(api_version: &str, plural: &str, namespace: Option<&str>) -> Request {
    let (group, version) = split_api_version(api_version);
    let resource = ApiResource {
        group: group.to_owned(),
        version: version.to_owned(),
        api_version: api_version.to_owned(),
        kind: String::new(),
        plural: plural.to_owned(),
    };
    Request::new(DynamicObject::url_path(&resource, namespace))
}

impl Scope {
    pub(super) fn list_request(
        &self,
        limit: Option<u32>,
        continue_token: Option<&str>,
    ) -> BuiltRequest {
        let params = ListParams {
            label_selector: self.label_selector(),
            field_selector: self.field_selector(),
            limit,
            continue_token: continue_token.map(String::from),
            ..ListParams::default()
        };
        match self.detail {
            Detail::Metadata => self.collection().list_metadata(&params),
            _ => self.collection().list(&params),
        }
    }

    pub(super) fn watch_request(&self, version: &str) -> BuiltRequest {
        let params = WatchParams {
            label_selector: self.label_selector(),
            field_selector: self.field_selector(),
            // The API server's own range, so that watches which began together do not end together.
            // kube's default would reopen it every five minutes.
            timeout: Some(fastrand::u32(30 * 60..60 * 60)),
            ..WatchParams::default()
        };
        match self.detail {
            Detail::Metadata => self.collection().watch_metadata(&params, version),
            _ => self.collection().watch(&params, version),
        }
    }

    pub(super) fn get_request(&self, name: &str) -> BuiltRequest {
        self.collection().get(name, &GetParams::default())
    }

    fn collection(&self) -> Request {
        let namespace = self.namespace.as_deref();
        collection(&self.kind.api_version, &self.kind.plural, namespace)
    }

    fn label_selector(&self) -> Option<String> {
        (!self.labels.is_empty()).then(|| self.labels.to_string())
    }

    fn field_selector(&self) -> Option<String> {
        let fields = match &self.name {
            Some(name) => self.fields.clone().and("metadata.name", name),
            None => self.fields.clone(),
        };
        (!fields.is_empty()).then(|| fields.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::Kind;

    #[test]
    fn a_name_stays_data_in_a_url() {
        let scope = |name: &str| Scope {
            namespace: Some("a/b?".into()),
            name: Some(name.into()),
            ..Scope::all(Kind::assumed("v1", "Pod", true).into())
        };
        let uri = |built: BuiltRequest| built.ok().map(|request| request.uri().to_string());
        let pods = "/api/v1/namespaces/a%2Fb%3F/pods";
        assert_eq!(
            uri(scope("x&watch=1,a=b#").list_request(Some(5), None)).unwrap(),
            format!(
                "{pods}?&fieldSelector=metadata.name%3Dx%26watch%5C%3D1%5C%2Ca%5C%3Db%23&limit=5"
            )
        );
        let get = |name| uri(scope(name).get_request(name));
        assert_eq!(get("x?y#z").unwrap(), format!("{pods}/x%3Fy%23z"));
        assert_eq!(["..", "x/log", "%2e"].map(get), [None, None, None]);
    }
}
