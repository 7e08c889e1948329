"""Small documents and pictures, made as the tests run."""

import io

import docx
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def saved(save):
    save(file := io.BytesIO())
    return file.getvalue()


def pdf(*pages, password=None):
    def dictionary(**items):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in items.items()})

    writer = PdfWriter()
    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page.update(dictionary(Resources=dictionary(Font=dictionary(F=font))))
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    return saved(writer.write)


def word(text):
    document = docx.Document()
    document.add_paragraph(text)
    return saved(document.save)


def picture(size=(8, 8), format="PNG", mode="RGB", colour="red", **options):
    return saved(lambda file: Image.new(mode, size, colour).save(file, format, **options))
