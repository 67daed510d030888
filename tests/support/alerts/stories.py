"""Each public function of the story modules, played on a timeline of its own."""

from tests.support.alerts import (
    down_host_stories,
    healing_stories,
    loop_stories,
    maintenance_stories,
    masakari_stories,
    outcome_stories,
    recovery_stories,
)
from tests.support.alerts.timeline import Timeline


def played(story):
    timeline = Timeline()
    story(timeline)
    return timeline


STORIES = {
    name.replace("_", " "): played(story)
    for module in (
        loop_stories,
        down_host_stories,
        outcome_stories,
        healing_stories,
        recovery_stories,
        maintenance_stories,
        masakari_stories,
    )
    for name, story in vars(module).items()
    if callable(story) and not name.startswith("_")
}


def promtool_tests():
    return [timeline.as_test(name) for name, timeline in STORIES.items()]
