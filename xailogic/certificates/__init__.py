"""Certificates and their checker, `verify`. Nothing in this package runs the search."""


def __getattr__(name):  # type: ignore[no-untyped-def]
    from importlib import import_module

    homes = {"check": "checking", "Certificate": "certificates.document", "KINDS": "prover"}
    if name not in homes:
        raise AttributeError(name)
    return getattr(import_module(f"xailogic.{homes[name]}"), name)
