//! `textDocument/signatureHelp`.

use tower_lsp::lsp_types::{
    ParameterInformation, ParameterLabel, SignatureHelp, SignatureHelpOptions, SignatureInformation,
    TextDocumentPositionParams,
};

use super::documentation;
use crate::documents::Documents;

pub fn signature_help_options() -> SignatureHelpOptions {
    let triggers = ["(", ",", "="].map(String::from);
    SignatureHelpOptions { trigger_characters: Some(triggers.into()), ..SignatureHelpOptions::default() }
}

pub fn signature_help(documents: &Documents, at: TextDocumentPositionParams) -> Option<SignatureHelp> {
    let (analysis, file, lines) = documents.opened(&at.text_document)?;
    let help = cg_ide::signature_help(analysis, file, lines.offset(at.position))?;
    let client = &documents.client;
    let units = |bytes: usize| help.label[..bytes].encode_utf16().count() as u32;
    let ports = help.ports.iter().map(|port| ParameterInformation {
        label: match client.label_offsets {
            true => ParameterLabel::LabelOffsets([units(port.start), units(port.end)]),
            false => ParameterLabel::Simple(help.label[port.clone()].to_owned()),
        },
        documentation: None,
    });
    // Left out, it would mean the first.
    let active_parameter = Some(help.active.unwrap_or(help.ports.len()) as u32);
    let signature = SignatureInformation {
        parameters: Some(ports.collect()),
        documentation: documentation(&help.doc, client.signature_markdown),
        label: help.label,
        active_parameter: active_parameter.filter(|_| client.active_parameter_per_signature),
    };
    Some(SignatureHelp { signatures: vec![signature], active_signature: Some(0), active_parameter })
}
