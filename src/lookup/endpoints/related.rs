//! The other objects that a route's endpoints depend on: its Gateways and Services, and the labels
//! of its Namespace.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use crate::lookup::query::Finder;
use crate::objects::{Error, Query, check_namespace};
use crate::value::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Relation {
    Gateway,
    IstioGateway,
    Service,
    Namespace,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Reference {
    pub(super) relation: Relation,
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Reference {
    pub(super) fn new(relation: Relation, namespace: &str, name: &str) -> Reference {
        Reference {
            relation,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        }
    }

    /// `namespace/name`
    pub(super) fn place(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// None for a reference that can name no single object.
    fn query(&self) -> Option<Query> {
        let (group, kind) = match self.relation {
            Relation::Gateway => ("gateway.networking.k8s.io", "Gateway"),
            Relation::IstioGateway => ("networking.istio.io", "Gateway"),
            Relation::Service => ("v1", "Service"),
            Relation::Namespace => ("v1", "Namespace"),
        };
        let is_one = self.namespace != "*" && check_namespace(&self.namespace).is_ok();
        (is_one && !self.name.is_empty()).then(|| Query {
            // Of these, a Canary learns only where its own route is served.
            is_exempt: self.relation != Relation::Service,
            ..Query::named(group, kind, &self.namespace, &self.name)
        })
    }
}

/// None stands for an object that was looked for and is not there.
#[derive(Default)]
pub(super) struct Related(BTreeMap<Reference, Option<Value>>);

impl Related {
    pub(super) async fn fetch(
        &mut self,
        references: BTreeSet<Reference>,
        finder: Finder<'_>,
    ) -> Result<(), Error> {
        // A daemon may have to ask the API server for each that it has not read before.
        const AT_ONCE: usize = 16;
        let queries = references
            .into_iter()
            .filter_map(|one| Some((one.query()?, one)));
        for some in Vec::from_iter(queries).chunks(AT_ONCE) {
            tokio::task::consume_budget().await;
            let answers = join_all(some.iter().map(|(query, _)| finder.find(query))).await;
            for ((_, reference), answer) in some.iter().zip(answers) {
                let object = match answer {
                    Ok(found) => found.objects.first().map(|object| object.value.clone()),
                    Err(Error::UnknownKind(_)) => None,
                    // A Service only tells the port better than the route does.
                    Err(Error::Forbidden(_)) if reference.relation == Relation::Service => None,
                    Err(other) => return Err(other),
                };
                self.0.insert(reference.clone(), object);
            }
        }
        Ok(())
    }

    pub(super) fn get(&self, reference: &Reference) -> Option<&Value> {
        self.0.get(reference)?.as_ref()
    }
}
