from acts_ray.runtime.queue import WorkQueue


def test_a_unit_that_kills_every_replica_is_found_in_few_restarts_and_no_other_is_lost():
    queue = WorkQueue(iter(range(1000)), 1000)
    done, failed, deaths = [], [], 0
    while queue:
        held = queue.suspects.popleft() if queue.suspects else queue.take(256)
        if any(unit == 300 for _, unit in held):
            deaths += 1
            failed += queue.lose(held)
        else:
            done += [unit for _, unit in held]
    assert failed == [300]
    assert sorted(done) == [unit for unit in range(1000) if unit != 300]
    assert deaths <= 6


def test_one_loss_blames_nobody():
    queue = WorkQueue(iter("abc"), 3)
    assert queue.lose(queue.take(3)) == []
    assert (len(queue), [unit for _, unit in queue.take(9)]) == (3, list("abc"))


def test_lost_nodes_blame_nobody_until_one_unit_keeps_meeting_them():
    queue, losses = WorkQueue(iter("a"), 1), 1
    while not queue.lose(queue.suspects.popleft() if queue.suspects else queue.take(1), with_node=True):
        losses += 1
    assert losses == 7
