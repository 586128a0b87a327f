"""Every command, under the job that it is for, in the order of `--help`. A new command gets a line here."""

from collections.abc import Mapping, Sequence
from typing import Final, NamedTuple

PROGRAM: Final = "metacan-stream"


class Command(NamedTuple):
    """A command's name, its function, its line in the list of commands, and the arguments of its example."""

    name: str
    function: str
    """As module:name, in this package. It is imported only when the command is called."""
    summary: str
    arguments: str = ""

    @property
    def example(self) -> str:
        """The example as a line for a shell."""
        return f"{PROGRAM} {self.name} {self.arguments}".rstrip()


JOBS: Final[Mapping[str, Sequence[Command]]] = {
    "Route": (
        Command(
            "run", "run:run", "Route records, and serve the dashboard and review page.", "exports/ --once"
        ),
        Command("publish", "publish:publish", "Send records to the input topic.", "exports/ --harvest march"),
        Command("withdraw", "withdraw:withdraw", "Take works off their routes.", "W2914931648 retracted.txt"),
        Command("harvests list", "harvests:list_harvests", "List what came in, and what it changed."),
        Command("harvests show", "harvests:show", "Print one harvest's report.", "march"),
        Command("harvests undo", "harvests:undo", "Put back what a harvest changed.", "march --dry-run"),
        Command("policy show", "policy:show", "Print the settings of the routing rules.", "> policy.toml"),
        Command("policy apply", "policy:apply", "Change them, and route again.", "policy.toml --dry-run"),
    ),
    "Look": (
        Command("stats", "stats:stats", "Print totals, or counts by a field.", "--by year --lang fr"),
        Command("show", "show:show", "Print one work, and why it is on its route.", "W2914931648"),
        Command(
            "export", "export:export", "Print a route's works.", "review --top 200 --format ris > top.ris"
        ),
        Command("tail", "tail:tail", "Follow a route or a lane as it changes.", "review --year 2020-"),
    ),
    "Review": (
        Command("guide show", "guide:show", "Print the questions, and how they are put.", "> guide.toml"),
        Command("guide apply", "guide:apply", "Change them, or add your own.", "guide.toml --dry-run"),
        Command(
            "abstracts fetch", "abstracts:fetch", "Get abstracts from OpenAlex.", "--route review --top 500"
        ),
        Command(
            "queue open",
            "queue:open_queue",
            "Offer works on the review page.",
            "french --lang fr --ask genre",
        ),
        Command("queue list", "queue:list_queues", "List the open queues."),
        Command("queue close", "queue:close", "Take a queue off the review page.", "french"),
        Command("reviewers add", "reviewers:add", "Print a person's link.", "r1 --adjudicator"),
        Command("reviewers list", "reviewers:list_reviewers", "List the reviewers and the viewers."),
        Command(
            "reviewers report",
            "reviewers_report:report_on",
            "Compare the reviewers' answers and pace.",
            "--sample audit",
        ),
        Command("reviewers revoke", "reviewers:revoke", "End a person's link.", "r1"),
        Command(
            "reviewers exclude", "reviewers:exclude", "Stop counting her answers.", "r1 --why 'at random'"
        ),
        Command("reviewers include", "reviewers:include", "Count them again.", "r1"),
        Command(
            "verdicts import", "verdicts_import:import_", "Take answers from files.", "r1.xlsx --reviewer r1"
        ),
        Command(
            "verdicts conflicts", "verdicts:conflicts", "Print the adjudicator's sheet.", "> conflicts.csv"
        ),
        Command(
            "verdicts export", "verdicts:export", "Print what people decided.", "--format csv > decided.csv"
        ),
    ),
    "Measure": (
        Command(
            "sample draw",
            "sample_draw:draw",
            "Draw a random sample of works.",
            "audit --size 1000 --ask genre",
        ),
        Command("sample extend", "sample_draw:extend", "Add works to a sample.", "audit --size 1500"),
        Command("sample list", "sample:list_samples", "List the samples, with their progress."),
        Command("sample show", "sample:show", "Print a sample's design and progress.", "audit"),
        Command("sample close", "sample:close", "Freeze a sample's answers for good.", "audit"),
        Command(
            "accuracy", "accuracy:accuracy", "Estimate how often the labels are wrong.", "audit --by lang"
        ),
        Command(
            "estimate", "estimate:estimate", "Estimate how many works have each answer.", "audit --by year"
        ),
    ),
    "Publish": (
        Command(
            "labels",
            "labels:labels",
            "Print each work's best labels, with their sources.",
            "--certify audit --datasheet labels.md > labels.jsonl",
        ),
    ),
    "Operate": (
        Command("serve", "serve:serve", "Serve HTTP for workers that run elsewhere.", "--broker kafka:9092"),
        Command(
            "replay", "replay:replay", "Send again the dead letters that have become valid.", "--dry-run"
        ),
        Command("backup", "backup:backup", "Write a whole deployment to one file.", "metacan.backup"),
        Command(
            "restore", "backup:restore", "Rebuild a deployment from one.", "metacan.backup --prefix copy"
        ),
        Command("destroy", "destroy:destroy", "Delete a deployment, after asking.", "synthetic"),
    ),
    "Try it out": (
        Command("triage", "triage:triage", "Decide routes without Kafka.", "exports/ --summary"),
        Command("generate", "devkit:generate", "Print synthetic records or verdicts.", "1000 > works.jsonl"),
        Command("broker", "devkit:broker", "Run the embedded Kafka alone.", "--port 9092"),
    ),
}

# The first words of the commands that have two.
COMMAND_GROUPS: Final = {
    "harvests": "See what each harvest changed, or undo one.",
    "policy": "Show the deployment's policy, or change it.",
    "guide": "Show the coding guide, or change it.",
    "abstracts": "Get works' abstracts from OpenAlex.",
    "queue": "Offer works on the review page.",
    "reviewers": "Give people their links, and see how they answer.",
    "verdicts": "Bring reviewers' decisions in, or print them.",
    "sample": "Draw a random sample of works, and follow its review.",
}
