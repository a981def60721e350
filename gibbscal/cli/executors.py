"""The executors behind --mpi and --dask."""

import logging
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager

import click

from gibbscal.cli.signals import set_signal_handler
from gibbscal.exceptions import InputError

DASK_WORKER_TIMEOUT_SECONDS = 20.0


@contextmanager
def open_executor(
    mpi: bool, dask_address: str | None, chain: int | None
) -> Iterator[Executor | None]:
    """Yield the executor that --mpi, --dask and --chain select, or None for local threads."""
    if bool(mpi) + bool(dask_address) + (chain is not None) > 1:
        raise InputError("Choose one of --chain, --mpi and --dask.")
    extra = "mpi" if mpi else "dask"
    with ExitStack() as stack:
        executor = None
        try:
            if mpi:
                executor = _start_mpi_executor(stack)
            elif dask_address:
                executor = _connect_dask_executor(stack, dask_address)
        except InputError:
            raise
        except ImportError as error:
            raise InputError(f"--{extra} needs gibbscal's {extra} extra: {error}.") from None
        except (OSError, RuntimeError, ValueError) as error:
            raise InputError(f"--{extra} could not start: {error}") from None
        yield executor


def _start_mpi_executor(stack: ExitStack) -> Executor | None:
    from mpi4py import MPI
    from mpi4py.futures import MPIPoolExecutor

    if MPI.COMM_WORLD.Get_size() == 1:
        click.echo("--mpi has one rank, so the chains run on its threads.", err=True)
        return None
    # mpiexec signals every rank. Workers ignore that, and rank 0 stops them after a checkpoint.
    return stack.enter_context(MPIPoolExecutor(initializer=set_signal_handler)).bootup(wait=False)


def _connect_dask_executor(stack: ExitStack, address: str) -> Executor:
    from distributed import Client
    from distributed.exceptions import WorkerStartTimeoutError

    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks
    client = stack.enter_context(Client(address))
    if not client.nthreads():
        seconds = DASK_WORKER_TIMEOUT_SECONDS
        click.echo(f"The Dask scheduler has no workers. Waiting {seconds:g} s for one.", err=True)
        try:
            client.wait_for_workers(1, timeout=seconds)
        except WorkerStartTimeoutError:
            raise InputError(
                f"The Dask scheduler at {address} has no workers. Start one and run again."
            ) from None
    executor: Executor = client.get_executor(pure=False)
    return executor
