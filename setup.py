"""Compiles the kernels once for each instruction set, from one source."""

import os
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# Never -ffast-math or -march=native: the first changes results, and cluster nodes differ.
COMMON_FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
BUILD_FLAGS = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    BUILD_FLAGS["avx2"] = ["-mavx2", "-mfma"]
    BUILD_FLAGS["avx512"] = [
        *BUILD_FLAGS["avx2"],
        *(f"-mavx512{subset}" for subset in ("f", "cd", "vl", "bw", "dq")),
        "-mprefer-vector-width=512",
    ]
GENERATED = Path("build", "cython")
KERNEL_SOURCE = Path("gibbscal", "_core", "kernels.pyx")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "initializedcheck": False,
    "auto_pickle": False,
}


class BuildFromSharedSource(build_ext):
    """Translates each .pyx file once, however many extension modules are compiled from it."""

    def run(self) -> None:
        """Give each extension a C file that includes the translation under its own module name."""
        sources = sorted({extension.sources[0] for extension in self.extensions})
        cythonize(sources, build_dir=str(GENERATED), compiler_directives=DIRECTIVES)
        for extension in self.extensions:
            translation = Path(extension.sources[0]).with_suffix(".c")
            wrapper = GENERATED / f"{extension.name}.c"
            if not wrapper.exists():
                wrapper.write_text(
                    f"#define PyInit_{translation.stem} PyInit_{extension.name.split('.')[-1]}\n"
                    f'#include "{translation.as_posix()}"\n'
                )
            extension.sources, extension.depends = [str(wrapper)], [str(GENERATED / translation)]
        super().run()


def create_extension(name: str, source: Path, flags: list[str], **options: list[str]) -> Extension:
    """Describe one extension module that may use NumPy's C API."""
    return Extension(
        name,
        [str(source)],
        include_dirs=[np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
        extra_compile_args=COMMON_FLAGS + flags,
        **options,
    )


kernel_extensions = [
    create_extension(
        f"gibbscal._core.{build}",
        KERNEL_SOURCE,
        flags,
        library_dirs=[str(Path(np.__file__).parent / "random" / "lib")],
        libraries=["npyrandom", "m"],
    )
    for build, flags in BUILD_FLAGS.items()
]
other_extensions = [
    create_extension(".".join(source.with_suffix("").parts), source, [])
    for source in sorted(Path("gibbscal").rglob("*.pyx"))
    if source != KERNEL_SOURCE
]
setup(
    ext_modules=kernel_extensions + other_extensions,
    cmdclass={"build_ext": BuildFromSharedSource},
    options={"build_ext": {"parallel": os.process_cpu_count()}},
)
