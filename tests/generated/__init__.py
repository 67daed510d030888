"""Files that are generated from code. Each module here has a `files()` that maps paths to contents."""

import importlib
import pkgutil


def generated_files():
    names = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "__main__"]
    modules = [importlib.import_module(f"{__name__}.{name}") for name in names]
    return {path: content for module in modules for path, content in module.files().items()}
