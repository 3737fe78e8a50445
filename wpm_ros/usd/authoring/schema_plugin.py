"""Registers the codeless schema plugin, for those who author scenes. The reader never needs it."""

import json

from pxr import Plug, Tf, Usd

from wpm_ros.core.resources import resource_path


def register_schemas() -> None:
    """Teaches USD the sensor types and API schemas, so that `ApplyAPI`, defaults and `XformCache` work on them.

    Call it before any stage is opened, and after registering other plugins: USD builds its registry once.
    Raises RuntimeError if that has already happened. A family of schemas that another plugin provides is left to it.
    """
    base = Tf.Type.FindByName("UsdSchemaBase")
    ours = []
    for plug_info in sorted(resource_path("usd_plugin").glob("*/plugInfo.json")):
        types = json.loads(plug_info.read_bytes())["Plugins"][0]["Info"]["Types"]
        if not any(Plug.Registry.FindDerivedTypeByName(base, entry["schemaIdentifier"]) for entry in types.values()):
            Plug.Registry().RegisterPlugins(str(plug_info))
        ours += [name for name in types if Tf.Type.FindByName(name)]

    registry = Usd.SchemaRegistry()
    if not all(registry.GetSchemaTypeName(Tf.Type.FindByName(name)) for name in ours):
        raise RuntimeError(
            "USD has already built its schema registry. Call register_schemas() before opening any stage, "
            f"or start Python with PXR_PLUGINPATH_NAME={resource_path('usd_plugin')}"
        )
