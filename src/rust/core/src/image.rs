//! Makes an image fit to send. A PNG, such as a plot from R, is shrunk and made opaque so that
//! every vendor takes it. A JPEG, GIF or WebP is passed on as it is.

use std::{fs, io::Cursor, path::Path};

use base64::{Engine, engine::general_purpose::STANDARD};
use png::{BitDepth, ColorType, Transformations};

/// Anthropic refuses a larger side in a request with many images. A full-HD screenshot stays whole.
const MAX_SIDE: usize = 2000;
/// The strictest limit on one image is 5 MB of base64.
const MAX_BYTES: usize = 3_750_000;
const MAX_PIXELS: usize = 50_000_000;

/// An image within the limits. If it is a PNG, it is opaque.
#[derive(Debug)]
pub(crate) struct Image {
    mime: &'static str,
    base64: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum PlotError {
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Decode(#[from] png::DecodingError),
    #[error(transparent)]
    Encode(#[from] png::EncodingError),
    #[error("it has over {MAX_PIXELS} pixels")]
    TooLarge,
    #[error("a JPEG, GIF or WebP image may have at most 3.75 MB")]
    TooHeavy,
}

struct Rgb {
    width: usize,
    height: usize,
    pixels: Vec<u8>,
}

impl Image {
    pub fn read(path: &Path) -> Result<Self, PlotError> {
        Self::new(fs::read(path)?)
    }

    /// Whether a file that starts with these bytes is an image of a kind that models take.
    pub fn is_one(start: &[u8]) -> bool {
        mime_of(start).is_some()
    }

    pub fn new(mut bytes: Vec<u8>) -> Result<Self, PlotError> {
        let mime = mime_of(&bytes).unwrap_or("image/png");
        if mime != "image/png" {
            let fits = bytes.len() <= MAX_BYTES;
            return fits
                .then(|| Self { mime, base64: STANDARD.encode(bytes) })
                .ok_or(PlotError::TooHeavy);
        }
        let (mut image, mut fit) = decode(&bytes)?;
        while image.width.max(image.height) > MAX_SIDE {
            (image, fit) = (image.halved(), false);
        }
        if !fit {
            bytes = image.encode()?;
        }
        while bytes.len() > MAX_BYTES {
            image = image.halved();
            bytes = image.encode()?;
        }
        Ok(Self { mime, base64: STANDARD.encode(bytes) })
    }

    pub fn mime(&self) -> &str {
        self.mime
    }

    pub fn base64(&self) -> &str {
        &self.base64
    }
}

fn mime_of(bytes: &[u8]) -> Option<&'static str> {
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ => return None,
    })
}

/// The image on white, and whether it was opaque already. A vendor that drops transparency would
/// show black lines on black.
fn decode(bytes: &[u8]) -> Result<(Rgb, bool), PlotError> {
    let mut decoder = png::Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let (width, height) = (reader.info().width as usize, reader.info().height as usize);
    let size = reader.output_buffer_size().filter(|_| width.saturating_mul(height) <= MAX_PIXELS);
    let mut pixels = vec![0; size.ok_or(PlotError::TooLarge)?];
    let color = reader.next_frame(&mut pixels)?.color_type;
    let mut opaque = true;
    if color != ColorType::Rgb {
        let on_white = |pixel: &[u8]| {
            let (rgb, alpha) = match *pixel {
                [grey] => ([grey; 3], 255),
                [grey, alpha] => ([grey; 3], alpha),
                _ => ([pixel[0], pixel[1], pixel[2]], pixel[3]),
            };
            opaque &= alpha == 255;
            rgb.map(|value| 255 - ((255 - u32::from(value)) * u32::from(alpha) / 255) as u8)
        };
        pixels = pixels.chunks_exact(color.samples()).flat_map(on_white).collect();
    }
    Ok((Rgb { width, height, pixels }, opaque))
}

impl Rgb {
    /// Each pixel is the mean of four, so thin lines fade but do not vanish.
    fn halved(&self) -> Self {
        let (width, height) = (self.width.div_ceil(2), self.height.div_ceil(2));
        let at = |x: usize, y: usize, channel| {
            u16::from(
                self.pixels
                    [(y.min(self.height - 1) * self.width + x.min(self.width - 1)) * 3 + channel],
            )
        };
        let mean = |index: usize| {
            let (x, y, channel) = (index / 3 % width * 2, index / 3 / width * 2, index % 3);
            ((at(x, y, channel)
                + at(x + 1, y, channel)
                + at(x, y + 1, channel)
                + at(x + 1, y + 1, channel))
                / 4) as u8
        };
        Self { width, height, pixels: (0..width * height * 3).map(mean).collect() }
    }

    fn encode(&self) -> Result<Vec<u8>, png::EncodingError> {
        encode(self.width, self.height, ColorType::Rgb, &self.pixels)
    }
}

fn encode(
    width: usize,
    height: usize,
    color: ColorType,
    pixels: &[u8],
) -> Result<Vec<u8>, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width as u32, height as u32);
    encoder.set_color(color);
    encoder.set_depth(BitDepth::Eight);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepared(bytes: &[u8]) -> Result<Vec<u8>, PlotError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        Ok(STANDARD.decode(Image::read(file.path())?.base64()).unwrap())
    }

    #[test]
    fn transparency_becomes_white() {
        let drawn =
            encode(3, 1, ColorType::Rgba, &[0, 0, 0, 0, 0, 0, 0, 255, 255, 0, 0, 128]).unwrap();
        let (image, opaque) = decode(&prepared(&drawn).unwrap()).unwrap();
        assert!(opaque);
        assert_eq!(image.pixels, [255, 255, 255, 0, 0, 0, 255, 127, 127]);
    }

    #[test]
    fn a_wide_or_heavy_image_is_shrunk() {
        let wide = encode(4001, 3, ColorType::Grayscale, &[9; 12003]).unwrap();
        let (image, _) = decode(&prepared(&wide).unwrap()).unwrap();
        assert_eq!((image.width, image.height, image.pixels[0]), (1001, 1, 9));

        let mut noise = vec![0; 1200 * 1200 * 3];
        fastrand::Rng::with_seed(1).fill(&mut noise);
        assert!(
            prepared(&encode(1200, 1200, ColorType::Rgb, &noise).unwrap()).unwrap().len()
                <= MAX_BYTES
        );
    }

    #[test]
    fn a_broken_file_is_an_error() {
        let whole = encode(50, 50, ColorType::Grayscale, &[9; 2500]).unwrap();
        assert!(prepared(&whole[..whole.len() / 2]).is_err());
        assert!(prepared(b"").is_err());
    }
}
