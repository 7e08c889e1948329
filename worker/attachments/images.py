"""Pictures, in a size and a format that every vision model takes."""

import io

from loopline_core.documents import UnreadableDocument

# Providers scale anything larger down themselves, after it has been sent with every round.
LONGEST_SIDE = 1568
MOST_PNG_BYTES = 500_000
MOST_PIXELS = 120_000_000
# Pillow knows many more, some by running other programs.
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP", "TIFF")
_PNG = b"\x89PNG\r\n\x1a\n"


def is_image(media_type: str, data: bytes) -> bool:
    """SVG is text, and is read as such."""
    signed = data.startswith((_PNG, b"\xff\xd8\xff", b"GIF87a", b"GIF89a")) or data[8:15] == b"WEBPVP8"
    return signed or (media_type.startswith("image/") and "svg" not in media_type)


def media_type_of(shrunk: bytes) -> str:
    return "image/png" if shrunk.startswith(_PNG) else "image/jpeg"


def shrink(data: bytes) -> bytes:
    """Upright, on white and without metadata such as where it was taken. Screenshots stay lossless."""
    from PIL import Image, ImageOps

    Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2  # Pillow refuses at twice its limit.
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as opened:
            lossless = opened.format in ("PNG", "GIF", "BMP")
            opened.draft("RGB", (LONGEST_SIDE, LONGEST_SIDE))
            picture = ImageOps.exif_transpose(opened)
        if picture.mode.startswith("I;16"):
            # Converting would clip sixteen bits to eight, and leave a white sheet.
            picture = picture.convert("I").point(lambda value: value / 256)
        picture = picture.convert("RGBA")
        picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    except (Image.DecompressionBombError, MemoryError):
        raise UnreadableDocument("the image has too many pixels; send a smaller one") from None
    except Exception:
        raise UnreadableDocument("the image is damaged or in a rare format; send a JPEG or PNG") from None
    flat = Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture)
    if lossless:
        flat.save(png := io.BytesIO(), "PNG")
        if png.tell() <= MOST_PNG_BYTES:
            return png.getvalue()
    flat.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue()
