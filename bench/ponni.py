"""The table of results/ponni.json, whose times no suite measures, because they need PONNI."""

from columns import Row


def table(results: Row) -> str:
    """Only ratios: the performance page has Tenon's own times, from another machine and run."""
    nets = results["nets"]
    lines = [f"| Call | Setting | {' | '.join(nets)} |", f"|{' --- |' * (len(nets) + 2)}"]
    for row in results["rows"]:
        ours, theirs = row["tenon"], row["ponni"]
        ratios = [f"{theirs[net] / ours[net]:.1f}" if net in ours else "" for net in nets]
        lines.append(f"| {row['call']} | {row['setting']} | {' | '.join(ratios)} |")
    methods = [f"- **{name}:** {each['method']}" for name, each in results["settings"].items()]
    versions = "Measured with Tenon {tenon} and PONNI at commit {ponni}:".format(**results)
    return "\n".join([*lines, "", versions, "", *methods])
