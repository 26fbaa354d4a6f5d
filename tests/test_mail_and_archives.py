import io
import mailbox
import zipfile
from email.message import EmailMessage
from pathlib import Path

import pytest
from conftest import assert_same_index, lettering, stored, text_index, texts_of
from office import outlook_message
from serving import pdf, serving

from holdgaze import readers
from holdgaze.readers import limits

OFFER = (
    "We can deliver forty crates on Monday, at 12 euros a crate.\n\nThe driver needs a gate code."
)


def mail(
    subject, text, day=3, attachments=(), sender="Sales Müller <Sales@example.com>", html=None
):
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = sender, "depot@example.org", subject
    message["Date"] = f"{day} Mar 2025 09:30:00 +0100"
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    for name, data in dict(attachments).items():
        message.add_attachment(data, "application", "octet-stream", filename=name)
    return message


def zipped(files):
    with zipfile.ZipFile(archive := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as written:
        for name, data in files.items():
            written.writestr(name, data)
    return archive.getvalue()


def outcomes(reports, folder):
    return {Path(each.path).relative_to(folder).as_posix(): each.status for each in reports}


def texts(index, folder):
    return {
        Path(path).relative_to(folder).as_posix(): "\n".join(each.text for each in passages)
        for path, (_, passages, _) in stored(index).items()
    }


@pytest.mark.parametrize("html", [None, "".join(f"<p>{each}</p>" for each in OFFER.split("\n\n"))])
def test_a_mail_gives_its_text_once_under_its_subject(folder, html):
    (folder / "a.eml").write_bytes(bytes(mail("Größere Lieferung", OFFER, html=html)))
    assert texts_of(folder / "a.eml") == [
        "Größere Lieferung\nFrom: Sales Müller <Sales@example.com>\nTo: depot@example.org\n"
        f"Date: 2025-03-03 09:30\n\n{OFFER}"
    ]
    assert readers.read(folder / "a.eml").metadata == {
        "sender": "sales@example.com",
        "date": "2025-03-03T09:30:00+01:00",
        "subject": "Größere Lieferung",
    }


def test_a_mail_with_raw_headers_no_date_and_an_old_encoding(folder):
    head = "From: a@b <broken\nSubject: Счёт\nDate: soon\n".encode()
    head += b"Content-Type: text/plain; charset=koi8-r\n\n"
    (folder / "a.eml").write_bytes(head + "Оплата в мае.".encode("koi8-r"))
    assert texts_of(folder / "a.eml") == ["Счёт\nFrom: a@b <broken\n\nОплата в мае."]


@pytest.mark.parametrize("suffix", ["eml", "mhtml"])
def test_a_picture_in_the_text_is_read_there(folder, suffix):
    lettering([(20, 20, "Gate code 4471")], (500, 100)).save(picture := io.BytesIO(), "PNG")
    message = mail("Code", "", html='<p>See:</p><img src="cid:one">')
    message.get_payload()[1].add_related(picture.getvalue(), "image", "png", cid="<one>")
    (folder / f"a.{suffix}").write_bytes(bytes(message))
    assert texts_of(folder / f"a.{suffix}")[0].endswith("See:\n\nGate code 4471")
    assert not readers.read(folder / f"a.{suffix}").holds_files


def test_attachments_are_files_of_their_own_with_the_mails_metadata(quick, folder):
    inner = mail("Earlier", "The old price was 9 euros.", day=1, sender="old@example.com")
    message = mail("Offer", OFFER, attachments={"../terms.pdf": pdf(["Terms", "Pay in 30 days."])})
    message.add_attachment(inner)
    message.add_attachment(b"\0", "application", "x-cad", filename="plan.dwg")
    (folder / "a.eml").write_bytes(bytes(message))
    assert outcomes(quick.sync(folder), folder) == {
        "a.eml": "added",
        "a.eml/2025-03-01 Earlier.eml": "added",
        "a.eml/_terms.pdf": "added",
        "a.eml/plan.dwg": "skipped",
    }
    hits = quick.search(
        "pay", where={"sender": "sales@example.com", "date": "2025-03", "type": "pdf"}
    )
    assert [(Path(hit.path).name, hit.page) for hit in hits] == [("_terms.pdf", 1)]
    assert "9 euros" in quick.search("price", where="sender=old@example.com")[0].text
    assert set(outcomes(quick.sync(folder), folder).values()) == {"unchanged", "skipped"}


def test_an_outlook_message(quick, folder):
    fields = {0x001A: "IPM.Note", 0x0037: "Offer", 0x1000: OFFER, 0x5D01: "sales@example.com"}
    fields |= {0x007D: "From: sales@example.com\nDate: 3 Mar 2025 09:30:00 +0100\n"}
    (folder / "a.msg").write_bytes(
        outlook_message(fields, [{0x3707: "terms.txt", 0x3701: b"Pay in 30 days."}])
    )
    quick.sync(folder)
    assert texts_of(folder / "a.msg")[0].endswith(OFFER)
    assert texts(quick, folder)["a.msg/terms.txt"] == "Pay in 30 days."
    metadata = quick.search("crates")[0].metadata
    assert (metadata["sender"], metadata["date"][:10]) == ("sales@example.com", "2025-03-03")


REPLIES = {
    "marked": {"text": "Use 4471.\n\nAm 3. März schrieb Sales:\n> " + OFFER.replace("\n", "\n> ")},
    "rewrapped": {"text": "Use 4471.\n\nFrom: Sales\n\n" + OFFER.replace(" on", "\non")},
    "below": {"text": "> " + OFFER.replace("\n", "\n> ") + "\nUse 4471."},
    "html": {"text": "", "html": f"Use 4471.<blockquote>{OFFER}</blockquote>"},
}  # fmt: skip


@pytest.mark.parametrize("style", REPLIES)
@pytest.mark.slow
def test_a_quote_is_indexed_once_and_never_lost(quick, folder, style):
    (folder / "reply.eml").write_bytes(bytes(mail("AW: Offer", day=4, **REPLIES[style])))
    (folder / "offer.eml").write_bytes(bytes(mail("Offer", OFFER)))
    quick.sync(folder)
    assert [name for name, text in texts(quick, folder).items() if "12 euros" in text] == [
        "offer.eml"
    ]
    assert "Use 4471." in texts(quick, folder)["reply.eml"]
    (folder / "offer.eml").unlink()
    quick.sync(folder)
    assert "12 euros" in texts(quick, folder)["reply.eml"]


@pytest.mark.parametrize(
    ("subject", "text", "own"),
    [
        ("Offer", OFFER, OFFER),
        ("Re: Offer", f"Hello,\n\n{OFFER}", OFFER),
        ("Re: Offer", "Monday.\n\n> We can deliver forty crates on Monday,", "\n\nMonday."),
        ("Re: Offer", "Sales meant:\n\n" + OFFER.replace("12", "-12"), "-12 euros"),
        ("Re: Offer", "> at 12 euros a crate.\nNo.", "> at 12 euros a crate.\n\nNo."),
    ],
)
def test_a_writers_own_words_stay_and_so_does_the_line_that_they_answer(folder, subject, text, own):
    (folder / "a.eml").write_bytes(bytes(mail("Offer", OFFER)))
    (folder / "b.eml").write_bytes(bytes(mail(subject, text, day=10)))
    assert own in texts_of(folder / "b.eml")[0]


def test_a_mailbox_that_grows_has_only_its_new_messages_read(quick, folder):
    box = mailbox.mbox(folder / "in.mbox")
    box.add(mail("Offer", f"From now on:\n\n{OFFER}", attachments={"terms.txt": b"Pay soon."}))
    box.flush()
    quick.sync(folder)
    box.add(mail("Re: Offer", day=4, **REPLIES["marked"]))
    box.add(mail("Re: Offer", "And a pallet.", day=4))
    box.close()
    assert outcomes(quick.sync(folder), folder) == {
        "in.mbox": "updated",
        "in.mbox/2025-03-03 Offer.eml": "unchanged",
        "in.mbox/2025-03-03 Offer.eml/terms.txt": "unchanged",
        "in.mbox/2025-03-04 Re_ Offer.eml": "added",
        "in.mbox/2025-03-04 Re_ Offer (2).eml": "added",
    }
    everything = "\n".join(texts(quick, folder).values())
    assert everything.count("12 euros") == 1
    assert "\nFrom now on:" in everything


@pytest.mark.slow
def test_an_archive_follows_its_changes_as_a_folder_would(quick, folder):
    inner = zipped({"deep.md": "Deep text."})
    files = {"a/one.txt": "One.", "two.txt": "Two.", "in.zip": inner, "__MACOSX/._two.txt": "x"}
    (folder / "a.zip").write_bytes(zipped(files))
    quick.sync(folder)
    assert texts(quick, folder)["a.zip/in.zip/deep.md"] == "Deep text."
    assert len(quick.search("text", under=folder / "a.zip" / "in.zip")) == 1
    (folder / "a.zip").write_bytes(zipped({"a/one.txt": "One.", "two.txt": "Three."}))
    assert outcomes(quick.sync(folder), folder) == {
        "a.zip": "updated",
        "a.zip/a/one.txt": "unchanged",
        "a.zip/two.txt": "updated",
        "a.zip/in.zip": "removed",
        "a.zip/in.zip/deep.md": "removed",
    }
    quick.remove(folder / "a.zip" / "two.txt")
    assert outcomes(quick.sync(folder), folder)["a.zip/two.txt"] == "added"
    (folder / "a.zip").rename(folder / "b.zip")
    quick.sync(folder)
    fresh = text_index("fresh", embedder=quick.settings.embedder)
    fresh.sync(folder)
    assert_same_index(quick, fresh)
    quick.sync(rebuild=True)
    assert_same_index(quick, fresh)
    assert len(quick.remove(folder / "b.zip")) == 3
    assert not stored(quick)


def test_a_members_name_never_leads_out_or_hides_another(quick, folder, tmp_path):
    names = ["../../out.txt", f"{tmp_path}/abs.txt", "A.txt", "a.txt", "b\\c.txt", "new\nline.txt"]
    (folder / "a.zip").write_bytes(zipped({name: f"Text {at}." for at, name in enumerate(names)}))
    quick.sync(folder)
    assert sorted(texts(quick, folder).values()) == ["", *(f"Text {at}." for at in range(6))]
    assert not [*tmp_path.rglob("*.txt")]


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("names", "given"),
    [
        (["docs", "docs/b.txt"], ["docs (2)", "docs/b.txt"]),
        (["docs/b.txt", "docs"], ["docs/b.txt", "docs (2)"]),
        (["Docs", "docs/b.txt"], ["Docs (2)", "docs/b.txt"]),
        (["a.txt", "a.txt/b.txt", "A.TXT/c.txt"], ["a.txt", "a (2).txt/b.txt", "a (2).txt/c.txt"]),
        (["x/a.txt/b.txt", "x/a.txt"], ["x/a.txt/b.txt", "x/a (2).txt"]),
        (["a.txt", "a.txt", "A.txt"], ["a.txt", "a (2).txt", "A (3).txt"]),
        (["a.txt", "a.txt", "a (2).txt"], ["a.txt", "a (2).txt", "a (2) (2).txt"]),
        (["X/a.txt", "x/a.txt", "x/b.txt"], ["X/a.txt", "x/a (2).txt", "x/b.txt"]),
        (["README", "readme"], ["README", "readme (2)"]),
    ],
)  # fmt: skip
def test_members_whose_names_collide_are_all_read(quick, folder, names, given):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for at, name in enumerate(names):
            archive.writestr(name, f"Text {at}.")
    quick.sync(folder)
    # One with no suffix has no reader, and is listed as skipped.
    assert texts(quick, folder) == {"a.zip": ""} | {
        f"a.zip/{name}": "" if name.lower() == "docs (2)" else f"Text {at}."
        for at, name in enumerate(given)
    }


def test_a_folders_entry_that_ends_in_a_backslash_is_no_file(quick, folder):
    (folder / "a.zip").write_bytes(zipped({"docs\\": "", "docs\\b.txt": "Text."}))
    quick.sync(folder)
    assert texts(quick, folder) == {"a.zip": "", "a.zip/docs/b.txt": "Text."}


def test_attachments_whose_names_collide_are_all_read(quick, folder):
    message = mail("Offer", OFFER)
    names = ["a.txt", "a.txt", "A.TXT", "a.txt/b.txt"]
    for at, name in enumerate(names):
        message.add_attachment(b"Text %d." % at, "application", "octet-stream", filename=name)
    (folder / "a.eml").write_bytes(bytes(message))
    quick.sync(folder)
    attached = [text for path, text in texts(quick, folder).items() if path != "a.eml"]
    assert sorted(attached) == [f"Text {at}." for at in range(len(names))]


def test_a_damaged_or_locked_member_costs_only_itself(quick, folder):
    with zipfile.ZipFile(folder / "a.zip", "w") as archive:
        for name in ("bad", "good", "locked"):
            archive.writestr(f"{name}.txt", f"Words of {name}.")
        archive.getinfo("locked.txt").flag_bits |= 1
    (folder / "a.zip").write_bytes((folder / "a.zip").read_bytes().replace(b"of bad", b"of BAD"))
    _, bad, good, locked = quick.sync(folder)
    assert (bad.status, good.status, locked.status) == ("failed", "added", "failed")
    assert "password" in locked.reason


def test_nesting_and_size_are_limited_over_the_whole_archive(quick, folder, monkeypatch):
    nested = zipped({"core.txt": "Core."})
    for _ in range(limits.FILES_IN_FILES):
        nested = zipped({"n.zip": nested})
    (folder / "deep.zip").write_bytes(nested)
    half = zipped({"zeros.txt": bytes(600_000)})
    (folder / "wide.zip").write_bytes(zipped({"1.zip": half, "2.zip": half}))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.MIB)
    reasons = {Path(e.path).relative_to(folder).as_posix(): e.reason for e in quick.sync(folder)}
    assert "5 deep" in reasons["deep.zip" + "/n.zip" * 5]
    assert "over 1 MiB" in reasons["wide.zip/2.zip"]


def test_a_mail_that_a_program_adds_keeps_its_attachments_through_a_rebuild(quick):
    quick.add("m/1.eml", bytes(mail("Offer", OFFER, attachments={"a.txt": b"First."})))
    quick.add("m/1.eml", bytes(mail("Offer", OFFER, attachments={"b.txt": b"Second."})))
    quick.sync(rebuild=True)
    assert set(stored(quick)) == {"m/1.eml", "m/1.eml/b.txt"}
    quick.remove("m/1.eml")
    assert not stored(quick)


def test_the_server_takes_an_archive_and_draws_a_page_from_it(quick):
    terms = pdf(["Terms", "Pay in 30 days."])
    with serving(quick.settings) as client:
        files = client.put("/api/files/a.zip", content=zipped({"in/terms.pdf": terms})).json()[
            "files"
        ]
        junk = client.put("/api/files/a.zip?replace=true", content=zipped({"a.mid": "x"}))
        assert "The earlier file is kept." in junk.text
        where = {"path": files[1]["path"]}
        assert client.get("/api/source", params=where).content == terms
        assert client.get("/api/source/picture", params=where).content.startswith(b"\xff\xd8")
