"""Indexing on a Dask cluster, and an index in S3. Every server here is our own, on loopback."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import boto3
import distributed
import pytest
from conftest import assert_same_index, statuses, text_index
from moto.s3.models import s3_backends
from moto.server import DomainDispatcherApplication, create_backend_app
from serving import PATIENCE, pdf, serving, until
from werkzeug.serving import make_server

from holdgaze import HoldgazeError, InputError, Settings
from holdgaze.indexing.cluster import _batches
from holdgaze.models.bundle import Models
from holdgaze.store import Store
from holdgaze.store.calibration import store_threshold, threshold
from holdgaze.store.location import Bucket

LOOPBACK = "127.0.0.1"
URL = "s3://shared/kb"


@pytest.fixture
def notes(folder):
    for n in range(24):
        (folder / f"{n}.md").write_text(f"# Pump {n}\nIt hums.\n# Valve\nTurn it {n} times.")
    (folder / "manual.pdf").write_bytes(pdf(["Kettle", "Descale it."]))
    (folder / "broken.pdf").write_text("junk")
    return folder


@pytest.fixture
def cluster():
    """A scheduler's client, and its two workers' processes by name."""
    own = {"host": LOOPBACK, "dashboard_address": f"{LOOPBACK}:0"}
    with (
        distributed.LocalCluster(n_workers=0, protocol="tcp://", **own) as scheduler,
        distributed.Client(scheduler, set_as_default=False) as client,
    ):
        command = [sys.executable, "-m", "dask", "worker", scheduler.scheduler_address]
        command += ["--host", LOOPBACK, "--dashboard-address", f"{LOOPBACK}:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads", "1", "--name"]
        workers = {name: subprocess.Popen([*command, name]) for name in ("one", "two")}
        try:
            client.wait_for_workers(2, PATIENCE)
            yield client, workers
        finally:
            for worker in workers.values():
                worker.kill()
                worker.wait()


def kill_a_busy_worker(cluster, syncing):
    client, workers = cluster
    until(lambda: syncing.done() or any(client.processing().values()))
    assert not syncing.done(), syncing.result()
    busy = next(worker for worker, tasks in client.processing().items() if tasks)
    workers[client.scheduler_info()["workers"][busy]["name"]].kill()


@pytest.mark.slow
def test_a_clusters_index_equals_the_local_one_though_a_worker_is_killed(cluster, notes, quick):
    expected = statuses(quick.sync(notes))
    address, embedder = cluster[0].scheduler.address, quick.settings.embedder
    remote = text_index("remote", embedder=embedder, cluster=address)
    with ThreadPoolExecutor() as threads:
        syncing = threads.submit(remote.sync, notes)
        kill_a_busy_worker(cluster, syncing)
        assert statuses(syncing.result(PATIENCE)) == expected
    assert expected["broken.pdf"] == "failed"
    assert_same_index(quick, remote)


def test_files_whose_workers_keep_dying_are_named(cluster, notes, tiny):
    client, _ = cluster
    client.cluster.scheduler.allowed_failures = 0
    remote = text_index("remote", embedder=tiny("embedder"), cluster=client.scheduler.address)
    with ThreadPoolExecutor() as threads:
        syncing = threads.submit(remote.sync, notes)
        kill_a_busy_worker(cluster, syncing)
        with pytest.raises(HoldgazeError, match=f"Every worker died that took {notes}"):
            syncing.result(PATIENCE)


def test_photos_share_a_task_where_as_many_bytes_of_text_would_not(folder):
    def tasks(suffix):
        files = [(folder / f"{n}{suffix}", None) for n in range(4)]
        for file, _ in files:
            file.write_bytes(bytes(3_000_000))
        return [len(each) for each in _batches(files, 100)]

    assert (tasks(".jpg"), tasks(".txt")) == ([4], [1, 1, 1, 1])


def test_losing_the_last_worker_ends_the_run(cluster, notes, tiny, monkeypatch):
    client, workers = cluster
    monkeypatch.setattr("holdgaze.indexing.cluster._WORKER_SECONDS", 1)
    remote = text_index("remote", embedder=tiny("embedder"), cluster=client.scheduler.address)
    with ThreadPoolExecutor() as threads:
        syncing = threads.submit(remote.sync, notes)
        until(lambda: syncing.done() or any(client.processing().values()))
        for worker in workers.values():
            worker.kill()
        with pytest.raises(InputError, match="no workers"):
            syncing.result(PATIENCE)


@pytest.mark.slow
def test_a_file_deleted_during_a_clusters_run_fails_alone(cluster, notes, tiny):
    def delete_one(what, done, total):
        if what == "Indexing":
            (notes / "7.md").unlink(missing_ok=True)

    remote = text_index("remote", embedder=tiny("embedder"), cluster=cluster[0].scheduler.address)
    found = statuses(remote.sync(notes, progress=delete_one))
    assert {name for name in found if found[name] != "added"} == {"7.md", "broken.pdf"}


def test_a_bad_address_is_an_input_error(notes, tiny):
    with pytest.raises(InputError, match="No Dask scheduler"):
        text_index("kb", embedder=tiny("embedder"), cluster="nonsense://").sync(notes)


@pytest.fixture
def no_aws(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def bucket(no_aws, monkeypatch):
    # One request at a time, or moto's conditional writes would not be atomic as S3's are.
    server = make_server(LOOPBACK, 0, DomainDispatcherApplication(create_backend_app))
    threading.Thread(target=server.serve_forever).start()
    variables = {
        "ENDPOINT_URL": f"http://{LOOPBACK}:{server.port}",
        "ACCESS_KEY_ID": "key",
        "SECRET_ACCESS_KEY": "secret",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    try:
        boto3.client("s3").create_bucket(Bucket="shared")
        yield
    finally:
        server.shutdown()
        s3_backends.reset()


@pytest.mark.slow
def test_servers_share_an_index_in_s3(bucket, notes, quick, cli, tmp_path):
    quick.sync(notes)
    one, other = (text_index(URL, embedder=quick.settings.embedder) for _ in range(2))
    with pytest.raises(InputError, match=f"There is no index at {URL}"):
        one.search("pump")
    with ThreadPoolExecutor() as threads:  # with no lock between them
        list(threads.map(lambda index: index.sync(notes), (one, other)))
    assert_same_index(quick, other)
    assert cli("status", "--index", URL)[1].startswith(f"{URL}: 49 passages")

    with serving(other.settings) as client:

        def best():
            return client.post("/api/search", json={"query": "descale"}).json()["hits"][0]["text"]

        assert "Descale" in best()
        one.remove("manual.pdf")
        assert "Descale" not in best()
        assert "share" in client.put("/api/files/a.txt", content=b"Text").json()["error"]["message"]
    store_threshold(one.settings, {"threshold": 0.8}, [])
    assert threshold(Models(other.settings)) == (0.8, [])
    assert {each.name for each in tmp_path.iterdir()} == {"docs", "kb"}
    with pytest.raises(InputError, match="NoSuchBucket"):
        text_index("s3://absent/kb").status()


@pytest.mark.slow
def test_writers_that_make_one_note_in_s3_at_once_all_succeed(bucket):
    for round in range(5):
        place, texts = Bucket(f"{URL}-{round}"), ['"one\'s"', '"two"', '"three"']
        with ThreadPoolExecutor() as threads:
            list(threads.map(partial(place.write_json, "sources"), texts))
        assert place.read_json("sources").decode() in texts


@pytest.mark.parametrize("moment", ["while it reads", "as it is published"])
@pytest.mark.slow
def test_a_write_to_s3_during_a_rebuild_is_kept(bucket, folder, tiny, monkeypatch, moment):
    for name in ("ant", "bee"):
        (folder / f"{name}.txt").write_text(f"About the {name}.")
    (later := folder.with_name("later")).mkdir()
    (later / "cod.txt").write_text("About the cod.")
    one, other = (text_index(URL, embedder=tiny("embedder")) for _ in range(2))
    one.sync(folder)
    one.add("withdrawn", "About the doe.")

    def write():
        other.add("note", "About the eel.")
        other.remove("withdrawn", folder / "bee.txt")
        other.sync(later)

    def before(method):
        due = [write]
        return lambda *given, **named: (due and due.pop()(), method(*given, **named))[1]

    if moment == "while it reads":
        one.sync(rebuild=True, progress=before(lambda *_: None))
    else:
        monkeypatch.setattr(Store, "publish", before(Store.publish))
        one.sync(rebuild=True)
    assert set(statuses(other.status().files)) == {"ant.txt", "cod.txt", "note"}
    assert other._roots() == [folder, later]


@pytest.mark.slow
def test_a_write_to_s3_that_a_rebuild_overtakes_is_refused(bucket, folder, tiny, monkeypatch):
    one, other = (text_index(URL, embedder=tiny("embedder")) for _ in range(2))
    one.add("first", "About the ant.")
    real = Store.commit

    def overtaken(*arguments):
        monkeypatch.setattr(Store, "commit", real)
        one.sync(rebuild=True)
        real(*arguments)

    monkeypatch.setattr(Store, "commit", overtaken)
    with pytest.raises(HoldgazeError, match="rebuilt meanwhile"):
        other.add("late", "About the bee.")


def test_s3_is_not_called_without_credentials_and_no_other_url_becomes_a_folder(no_aws):
    with pytest.raises(InputError, match="AWS_ACCESS_KEY_ID"):
        text_index(URL).status()
    with pytest.raises(InputError, match="s3://BUCKET"):
        Settings(index="gs://shared/kb")
