"""``stress-fusion prepare``."""

import typer

from rosbag_tools.commands.options import ModelFolder


def prepare(model: ModelFolder = None) -> None:
    """Download and export a model's backbones now, so that it later runs without a network."""
    from stress_fusion.backbones import cache_folder
    from stress_fusion.encoders.registry import build_encoder
    from stress_fusion.model import load_model

    for spec in load_model(model).manifest.encoders.values():
        build_encoder(spec).prepare()
    typer.echo(f"Ready. For a computer with no network, copy {cache_folder()} to it.")


def register(app: typer.Typer) -> None:
    """Add the command."""
    app.command()(prepare)
