use super::*;

const RUN: Limits = Limits {
    memory: Size(1_000),
    work: Duration::seconds(1),
};
const RUN_STEPS: usize = 10_000_000;

fn budget(namespace: Option<&Arc<NamespaceBudget>>) -> Arc<Budget> {
    Budget::new(RUN, namespace.cloned(), CancellationToken::new())
}

async fn spend(budget: &Arc<Budget>, steps: usize) -> Result<(), Exceeded> {
    budget.compute(|allowance| allowance.spend(steps)).await.0
}

#[test]
fn memory_is_counted_until_its_reservation_is_dropped() {
    let budget = budget(None);
    let mut held = budget.reserve(600).unwrap();
    held.merge(budget.reserve(400).unwrap());
    assert_eq!(
        budget.reserve(1).err(),
        Some(Exceeded::RunMemory(RUN.memory))
    );
    drop(held);
    assert_eq!(budget.bytes_left().0, 1_000);
}

#[tokio::test]
async fn only_a_long_computation_is_run_twice_and_it_reserves_once() {
    for (steps, expected_tries) in [(QUICK_STEPS - 1, 1), (QUICK_STEPS, 2)] {
        let (budget, tries) = (budget(None), AtomicUsize::new(0));
        let work = |allowance: &Allowance| {
            tries.fetch_add(1, Relaxed);
            allowance.reserve(700).and(allowance.spend(steps))
        };
        let (outcome, reservation) = budget.compute(work).await;
        assert_eq!((outcome, reservation.bytes()), (Ok(()), 700));
        assert_eq!(tries.into_inner(), expected_tries);
        assert_eq!(budget.bytes_left().0, 300);
    }
}

#[tokio::test]
async fn work_adds_up_over_a_run() {
    let budget = budget(None);
    assert_eq!(spend(&budget, RUN_STEPS * 2 / 3).await, Ok(()));
    assert_eq!(budget.check_work(), Ok(()));
    let refusal = Err(Exceeded::RunWork(RUN.work));
    assert_eq!(spend(&budget, RUN_STEPS * 2 / 3).await, refusal);
    assert_eq!(budget.check_work(), refusal);
}

#[tokio::test]
async fn a_cancelled_run_does_no_more_long_work() {
    let cancelled = CancellationToken::new();
    let budget = Budget::new(RUN, None, cancelled.clone());
    cancelled.cancel();
    assert!(spend(&budget, QUICK_STEPS).await.is_err());
}

#[tokio::test]
async fn a_run_leaves_half_of_its_namespaces_memory_to_the_others() {
    let namespace = NamespaceBudget::new(RUN);
    let (greedy, neighbour) = (budget(Some(&namespace)), budget(Some(&namespace)));
    let held: Vec<_> = std::iter::from_fn(|| greedy.reserve(100).ok()).collect();
    assert_eq!(held.len(), 5);
    let limit = Exceeded::NamespaceMemory(RUN.memory);
    assert_eq!(neighbour.bytes_left(), (250, limit.clone()));
    drop(held);
    assert_eq!(neighbour.bytes_left(), (500, limit));
}

#[tokio::test(start_paused = true)]
async fn a_namespaces_work_comes_back_over_a_minute() {
    let namespace = NamespaceBudget::new(RUN);
    let share = || budget(Some(&namespace)).steps_left().0;
    let refusal = Err(Exceeded::NamespaceWork(RUN.work));
    assert_eq!(spend(&budget(Some(&namespace)), RUN_STEPS).await, refusal);
    assert_eq!(share(), RUN_STEPS / 4);
    tokio::time::advance(std::time::Duration::from_secs(15)).await;
    assert_eq!(share(), RUN_STEPS * 3 / 8);
    tokio::time::advance(std::time::Duration::from_secs(3_600)).await;
    assert_eq!(share(), RUN_STEPS / 2);
}
