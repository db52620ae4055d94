//! WAV, FLAC and MP3 files.

use std::io::{ErrorKind, Seek, Write};

use cg_source::limits;
use cg_tensor::{Number, Tensor};
use cg_types::Document;
use symphonia::core::codecs::audio::AudioCodecParameters;
use symphonia::core::errors::Error;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};
use symphonia::core::packet::Packet;

use crate::data::Data;
use crate::error::{Outcome, Reason};
use crate::input::Input;

/// Programs that write a WAV file to a pipe give it about this length, as they cannot go back to put the true one.
const STREAMED_BYTES: u32 = 0x7000_0000;

struct Track {
    reader: Box<dyn FormatReader>,
    codec: AudioCodecParameters,
    channels: usize,
    rate: u32,
    /// For each channel, if the header is exact about it.
    promised: Option<usize>,
    samples: usize,
}

impl Track {
    fn open(input: &Input) -> Outcome<Track> {
        let stream = MediaSourceStream::new(Box::new(Source::of(input)?), Default::default());
        let reader = symphonia::default::get_probe().probe(
            &Default::default(),
            stream,
            Default::default(),
            Default::default(),
        )?;
        let track = reader.default_track(TrackType::Audio).ok_or("it holds no sound")?;
        let codec = track.codec_params.as_ref().and_then(|it| it.audio()).ok_or("it holds no sound")?.clone();
        let channels =
            codec.channels.as_ref().map(|it| it.count()).filter(|&count| count > 0).ok_or("it has no channel")?;
        let rate = codec.sample_rate.filter(|&rate| rate > 0).ok_or("it has no sample rate")?;
        let is_exact = [b"RIFF", b"fLaC"].iter().any(|start| input.signature().starts_with(*start));
        let promised = track.num_frames.filter(|_| is_exact).map(|samples| samples as usize);
        require_within_limit(channels, promised.unwrap_or(0))?;
        Ok(Track { reader, codec, channels, rate, promised, samples: 0 })
    }

    fn next_packet(&mut self) -> Outcome<Option<Packet>> {
        match (self.reader.next_packet(), self.promised.filter(|&promised| self.samples < promised)) {
            (Ok(Some(packet)), _) => {
                // An MP3 packet's duration counts the encoder's padding, which the decoder drops.
                let kept = packet.dur.saturating_sub(packet.trim_start).saturating_sub(packet.trim_end);
                self.samples = self.samples.saturating_add(kept.get() as usize);
                require_within_limit(self.channels, self.samples).map(|()| Some(packet))
            }
            (Err(error), _) if !is_end(&error) => Err(error.into()),
            (_, None) => Ok(None),
            (_, Some(promised)) => {
                Err(format!("it is cut short, as by an unfinished download: its header calls for {promised} samples")
                    .into())
            }
        }
    }

    fn document(&self, samples: usize) -> Document {
        Document::Sound { channels: self.channels, samples, rate: self.rate }
    }
}

fn require_within_limit(channels: usize, samples: usize) -> Outcome<()> {
    match channels.saturating_mul(samples) {
        ..=limits::SAMPLES => Ok(()),
        _ => Err(format!("it is past the limit of {} samples in all its channels", limits::SAMPLES).into()),
    }
}

fn is_end(error: &Error) -> bool {
    matches!(error, Error::IoError(error) if error.kind() == ErrorKind::UnexpectedEof)
}

/// Counts the samples, and decodes none.
pub fn describe(input: &Input) -> Outcome<Document> {
    let mut track = Track::open(input)?;
    while track.next_packet()?.is_some() {}
    Ok(track.document(track.samples))
}

pub fn load(input: &Input) -> Outcome<(Document, Data)> {
    let mut track = Track::open(input)?;
    let mut decoder = symphonia::default::get_codecs().make_audio_decoder(&track.codec, &Default::default())?;
    let (mut channels, mut decoded) = (vec![Vec::<f32>::new(); track.channels], Vec::new());
    while let Some(packet) = track.next_packet()? {
        decoder.decode(&packet)?.copy_to_vecs_planar::<f32>(&mut decoded);
        if decoded.len() != channels.len() {
            return Err("its number of channels changes part of the way through".into());
        }
        for (channel, part) in channels.iter_mut().zip(&decoded) {
            channel.try_reserve(part.len()).map_err(|_| "its samples do not fit in memory")?;
            channel.extend(part);
        }
    }
    let shape = [channels.len(), channels[0].len()];
    let samples = Tensor::from_slice(&shape, &channels.concat()).map_err(|error| error.message)?;
    let parts = [samples, Tensor::scalar(i64::from(track.rate))].map(Data::Tensor);
    Ok((track.document(shape[1]), Data::Parts(parts.into())))
}

/// As 32-bit floats, which keeps every sample as it is.
pub fn write(out: &mut (impl Write + Seek), data: &Data) -> Outcome<()> {
    let refusal = "a sound is `(samples: f32[C, N], rate: i64)`";
    let Data::Parts(parts) = data else { return Err(refusal.into()) };
    let [Data::Tensor(samples), Data::Tensor(rate)] = &parts[..] else { return Err(refusal.into()) };
    let channels = match *samples.shape() {
        [_] if samples.dtype().is_float() => 1,
        [channels @ 1..=32, _] if samples.dtype().is_float() => channels as u16,
        [channels, _] if samples.dtype().is_float() => {
            return Err(format!("a sound has 1 to 32 channels, which are its first axis, not {channels}").into());
        }
        _ => return Err(refusal.into()),
    };
    let Some(Number::Int(rate @ 1..=10_000_000)) = rate.item() else {
        return Err("the rate of a sound is from 1 to 10,000,000 samples a second".into());
    };
    require_within_limit(1, samples.len())?;
    let spec = hound::WavSpec {
        channels,
        sample_rate: rate as u32,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let written = hound::WavWriter::new(out, spec).and_then(|mut writer| {
        samples.clone().transposed().numbers().try_for_each(|sample| writer.write_sample(sample.to_f64() as f32))?;
        writer.finalize()
    });
    Ok(written.map_err(|error| error.to_string())?)
}

/// A file as the library reads it. A WAV file that was streamed gets its true length.
struct Source {
    input: Input,
    /// The position of each length to replace, and its bytes.
    patches: Vec<(u64, [u8; 4])>,
}

impl Source {
    fn of(input: &Input) -> Outcome<Source> {
        let (start, mut patches) = (input.signature(), Vec::new());
        let data = start.windows(4).position(|tag| tag == b"data").filter(|_| start.starts_with(b"RIFF"));
        if let Some((at, length)) =
            data.and_then(|data| Some((data + 4, u32::from_le_bytes(*start.get(data + 4..)?.first_chunk()?))))
            && (length == 0 || length >= STREAMED_BYTES && length as usize > input.length)
        {
            let remaining =
                |at: usize| u32::try_from(input.length - at - 4).map_err(|_| "it is too long for a WAV file");
            patches = vec![(4, remaining(4)?.to_le_bytes()), (at as u64, remaining(at)?.to_le_bytes())];
        }
        Ok(Source { input: input.at(0), patches })
    }
}

impl std::io::Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let (start, count) = (self.input.stream_position()?, self.input.read(buffer)?);
        for (at, byte) in self.patches.iter().flat_map(|&(at, bytes)| (at..).zip(bytes)) {
            at.checked_sub(start)
                .and_then(|at| buffer[..count].get_mut(at as usize))
                .into_iter()
                .for_each(|it| *it = byte);
        }
        Ok(count)
    }
}

impl Seek for Source {
    fn seek(&mut self, to: std::io::SeekFrom) -> std::io::Result<u64> {
        self.input.seek(to)
    }
}

impl MediaSource for Source {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.input.length as u64)
    }
}

impl From<Error> for Reason {
    fn from(error: Error) -> Reason {
        match error {
            _ if is_end(&error) => "it is cut short, or is not a WAV, FLAC or MP3 file".into(),
            Error::IoError(error) => error.into(),
            Error::Unsupported(what) => format!("it is not a WAV, FLAC or MP3 file that cg reads ({what})").into(),
            other => format!("it is damaged ({other})").into(),
        }
    }
}
