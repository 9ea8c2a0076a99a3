"""Zip, tar, gzip, SQLite, XML and hashes, as document skills use them."""

import gzip
import hashlib
import io
import os
import plistlib
import sqlite3
import tarfile
import tempfile
import xml.etree.ElementTree as ElementTree
import zipfile
from pathlib import Path

with tempfile.TemporaryDirectory() as temporary:
    with zipfile.ZipFile(f"{temporary}/a.docx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", "<body><p>één</p><p>two</p></body>")
        archive.write("sales.csv")
    with zipfile.ZipFile(f"{temporary}/a.docx") as archive:
        archive.extractall("unpacked")
    with tarfile.open(f"{temporary}/a.tar.gz", "w:gz") as archive:
        archive.add("docs")
    with tarfile.open(f"{temporary}/a.tar.gz") as archive:
        print(sorted(archive.getnames()))

print([paragraph.text for paragraph in ElementTree.parse("unpacked/word/document.xml").iter("p")])
print(gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(b"x" * 99))).read(3), plistlib.loads(plistlib.dumps({"a": 1})))
print(hashlib.sha256(Path("sales.csv").read_bytes()).hexdigest(), hashlib.md5(b"").hexdigest())

database = sqlite3.connect("notes.db")
database.executescript("create table notes (text); insert into notes values ('kept'), ('too');")
database.close()
database = sqlite3.connect("notes.db")
print(database.execute("select group_concat(text) from notes").fetchall())
database.close()
os.remove("notes.db")
