"""``stress-fusion prepare``."""

import typer

from rosbag_tools.commands.options import ModelFolder


def prepare(model: ModelFolder = None) -> None:
    """Download and export a model's backbones now, so that it later runs without a network."""
    from stress_fusion.encoders.registry import build_encoder
    from stress_fusion.model import load_model
    from stress_fusion.model.backbones import cache_folder

    specs = load_model(model).manifest.encoders.values()
    exports = [export for spec in specs if (export := build_encoder(spec).prepare())]
    if not exports:
        typer.echo("This model has no backbone, so there is nothing to prepare.")
        return
    for folder, source in {item.graph_path.parent: item.source for item in exports}.items():
        typer.echo(f"{source} is in {folder}")
    typer.echo(f"Ready. For a computer with no network, copy {cache_folder()} to it.")
