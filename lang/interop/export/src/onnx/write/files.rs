//! A model as a file, or as two where its weights do not fit in one.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use cg_formats::{model_mentions, was_read, write_whole_with};
use cg_onnx::{Message, element_code, proto};
use cg_tensor::Tensor;

use super::Model;

/// Protocol buffers cannot be longer.
const LONGEST_MESSAGE: usize = i32::MAX as usize;
/// More than the tags and lengths around a tensor's elements take.
const FRAMING: usize = 16;
/// In a model that is too long, a tensor of at least this many bytes goes to the other file.
const EXTERNAL_BYTES: usize = 1024;
/// Where such tensors start, so that they can be mapped.
const ALIGNMENT: usize = 4096;

fn length(tensor: &Tensor) -> usize {
    tensor.len() * tensor.dtype().size()
}

/// The name for the weights of the model at `path`: the first that is free, or that only the model it replaces uses.
fn data_name(path: &Path) -> String {
    let model = path.file_name().unwrap_or_default().to_string_lossy();
    let others = || {
        let entries = fs::read_dir(path.with_file_name(".")).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|it| cg_onnx::is_model(it) && it.file_name() != path.file_name())
    };
    let is_available = |name: &String| {
        let (data, entry) = (path.with_file_name(name), proto::Entry { key: "location".into(), value: name.clone() });
        let is_own = || !was_read(&data) && model_mentions(path, &entry.encode_to_vec());
        !data.exists() || (is_own() && !others().any(|other| model_mentions(&other, name.as_bytes())))
    };
    let numbered = (2..).map(|number| format!("{model}.{number}.data"));
    [format!("{model}.data")].into_iter().chain(numbered).find(is_available).expect("numbers do not run out")
}

impl Model {
    /// A model of more than 2 GiB has its weights beside it, in a file whose name ends in `.data`.
    pub fn save(self, path: &Path) -> Result<(), cg_formats::Error> {
        write_whole_with(path, |out| self.write(out, path, LONGEST_MESSAGE))
    }

    fn write(mut self, out: &mut dyn Write, path: &Path, longest: usize) -> io::Result<()> {
        let header = |(name, tensor): &(String, Tensor)| proto::Tensor {
            name: name.clone(),
            dims: tensor.shape().iter().map(|&size| size as i64).collect(),
            data_type: element_code(tensor.dtype()),
            ..proto::Tensor::default()
        };
        let mut tensors: Vec<_> = self.initializers.iter().map(|it| (header(it), &it.1)).collect();
        let weight: usize = tensors.iter().map(|(header, it)| header.encoded_len() + length(it) + FRAMING).sum();
        let is_long = self.message.encoded_len() + weight > longest;
        let location = if is_long { data_name(path) } else { String::new() };

        // Each with the gap before it.
        let (mut external, mut end) = (Vec::new(), 0usize);
        for (header, tensor) in &mut tensors {
            if !is_long || length(tensor) < EXTERNAL_BYTES {
                header.raw_data = Some(tensor.to_le_bytes().map_err(io::Error::other)?.into_owned().into());
                continue;
            }
            let offset = end.next_multiple_of(ALIGNMENT);
            let entry = |key: &str, value: String| proto::Entry { key: key.to_owned(), value };
            let extent = [("offset", offset), ("length", length(tensor))].map(|(key, it)| entry(key, it.to_string()));
            header.external_data = [entry("location", location.clone())].into_iter().chain(extent).collect();
            header.data_location = proto::DataLocation::External.into();
            external.push((offset - end, *tensor));
            end = offset + length(tensor);
        }
        self.message.graph.get_or_insert_default().initializer =
            tensors.into_iter().map(|(header, _)| header).collect();
        out.write_all(&self.message.encode_to_vec())?;
        out.flush()?;
        if external.is_empty() {
            return Ok(());
        }
        // The model is in place only once its weights are.
        let fill = |out: &mut dyn Write| {
            external.iter().try_for_each(|(gap, tensor)| {
                out.write_all(&[0; ALIGNMENT][..*gap])?;
                out.write_all(&tensor.to_le_bytes().map_err(io::Error::other)?)
            })
        };
        write_whole_with(&path.with_file_name(location), fill).map_err(io::Error::other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_tensors_of_a_long_model_lie_beside_it() {
        let tensor = |count, value: u8| Tensor::from_slice(&[count], &vec![value; count]).unwrap();
        let tensors = [("a", tensor(2000, 1)), ("b", tensor(3, 2)), ("c", tensor(1024, 3))];
        let initializers = tensors.map(|(name, tensor)| (name.to_owned(), tensor)).into();
        let model = Model { message: proto::Model::default(), initializers, requirements: Vec::new() };
        let (folder, mut bytes) = (tempfile::tempdir().unwrap(), Vec::new());
        model.write(&mut bytes, &folder.path().join("m.onnx"), 3000).unwrap();

        let written = proto::Model::decode(&bytes[..]).unwrap().graph.unwrap().initializer;
        let entries = |at: usize| written[at].external_data.iter().map(|it| it.value.as_str()).collect::<Vec<_>>();
        assert_eq!([entries(0), entries(2)], [["m.onnx.data", "0", "2000"], ["m.onnx.data", "4096", "1024"]]);
        assert_eq!(written[1].raw_data.as_deref(), Some(&[2, 2, 2][..]));
        let data = std::fs::read(folder.path().join("m.onnx.data")).unwrap();
        assert_eq!((&data[..2000], &data[4096..]), (&[1; 2000][..], &[3; 1024][..]));
    }

    #[test]
    fn weights_replace_only_those_of_the_model_that_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let export = |value: u8| {
            let initializers = vec![("w".to_owned(), Tensor::from_slice(&[2000], &[value; 2000]).unwrap())];
            let model = Model { message: proto::Model::default(), initializers, requirements: Vec::new() };
            write_whole_with(&path("m.onnx"), |out| model.write(out, &path("m.onnx"), 1000)).unwrap();
            ["m.onnx.data", "m.onnx.2.data", "m.onnx.3.data"].map(|name| fs::read(path(name)).map_or(0, |it| it[0]))
        };
        assert_eq!([export(1), export(2)], [[1, 0, 0], [2, 0, 0]]);
        fs::rename(path("m.onnx"), path("moved.onnx")).unwrap();
        assert_eq!([export(3), export(4)], [[2, 3, 0], [2, 4, 0]]);
        fs::copy(path("m.onnx"), path("copied.onnx")).unwrap();
        assert_eq!(export(5), [2, 4, 5]);
    }
}
