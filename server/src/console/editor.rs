//! The page that creates or edits an item. After any error, it renders the form again with all of the user's input.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;
use pathrule_service::types::{Change, ErrorCode, Result, ServiceError, StoredItem, WriteResult, format_unified_diff};
use pathrule_shared::Kind;
use pathrule_shared::item::ContentHash;
use pathrule_shared::layer::Layer;
use serde::Deserialize;

use super::context::Console;
use super::diff::DiffView;
use super::form::{ItemFields, format_paths};
use super::layout::{PageLayout, render_with_status};
use super::rule_fields::FieldControl;
use super::sample::SampleFields;
use crate::error_status::get_error_status;

/// The form of `POST /edit`.
#[derive(Default, Deserialize)]
pub struct EditorForm {
    /// The id of the edited item. `None` for a new item.
    id: Option<String>,
    /// The item's version when the form was rendered. `None` for a new item.
    version: Option<ContentHash>,
    kind: Kind,
    /// The layer in which a new item is created.
    #[serde(default)]
    layer: Layer,
    #[serde(flatten)]
    fields: ItemFields,
    #[serde(flatten)]
    sample: SampleFields,
}

#[derive(Template)]
#[template(path = "console/editor.html")]
struct EditorPage<'a> {
    console: &'a Console,
    layout: PageLayout,
    form: EditorForm,
    error: Option<ServiceError>,
    conflict: Option<EditConflict>,
}

/// A change that was saved after the form was rendered.
struct EditConflict {
    saved_text: String,
    /// The diff from the saved item to the form's contents.
    diff: DiffView,
}

impl<'a> EditorPage<'a> {
    fn new(console: &'a Console, form: EditorForm) -> Self {
        Self { console, layout: console.create_layout("Map"), form, error: None, conflict: None }
    }

    fn render_response(&self) -> Response {
        render_with_status(self.error.as_ref().map_or(StatusCode::OK, get_error_status), self)
    }

    /// Displays `error`, and updates the form's hidden fields so that the next submission can succeed.
    fn with_save_error(mut self, mut error: ServiceError) -> Self {
        if let Some(current) = error.current.take() {
            let saved_fields = create_fields(&current, self.form.fields.text.is_some());
            let diff = format_unified_diff(&saved_fields.format_for_diff(), &self.form.fields.format_for_diff());
            self.form.version = Some(current.item.version);
            self.conflict =
                Some(EditConflict { saved_text: current.text.unwrap_or_default(), diff: DiffView::new(diff) });
        } else if error.code == ErrorCode::NotFound {
            error.message = "the item was deleted while you were editing".into();
            error.hint = Some("saving again recreates it".into());
            // A team or personal item must not be recreated in the repository unless the user selects that layer.
            let id = self.form.id.take().unwrap_or_default();
            if id.starts_with(Layer::Team.get_id_prefix()) && self.console.writable_layers.contains(&Layer::Team) {
                self.form.layer = Layer::Team;
            } else if [Layer::Team, Layer::Personal].iter().any(|layer| id.starts_with(layer.get_id_prefix())) {
                self.form.layer = Layer::Personal;
            }
            self.form.version = None;
        }
        Self { error: Some(error), ..self }
    }
}

/// The query parameters of `GET /new`: the form's initial values.
#[derive(Deserialize)]
pub struct CreateParameters {
    #[serde(default)]
    kind: Kind,
    #[serde(default)]
    path: String,
}

/// Renders the form for a new item. Fails for a read-only user.
pub fn show_create_form(console: &Console, CreateParameters { kind, path }: CreateParameters) -> Result<Response> {
    console.require_write_access()?;
    let fields = ItemFields { path: format_paths(&[path]), ..ItemFields::default() };
    Ok(EditorPage::new(console, EditorForm { kind, fields, ..EditorForm::default() }).render_response())
}

/// The query parameters of `GET /edit`.
#[derive(Deserialize)]
pub struct EditParameters {
    id: String,
    /// Whether to edit the file's raw text instead of separate fields.
    #[serde(default)]
    as_file: bool,
}

/// Renders the form for the item `id`. Fails for a read-only user, and for an external or published item.
pub fn show_edit_form(console: &Console, EditParameters { id, as_file }: EditParameters) -> Result<Response> {
    console.require_write_access()?;
    let stored_item = console.service.read_item(&id)?;
    if stored_item.text.is_none() {
        let message = format!("cannot edit `{id}` here: it comes from {}; edit that file", stored_item.item.file);
        return Err(ServiceError::invalid_arguments(message));
    }
    let fields = create_fields(&stored_item, as_file || !ItemFields::can_represent(&stored_item));
    let item = stored_item.item;
    let form =
        EditorForm { id: Some(item.id), version: Some(item.version), kind: item.kind, fields, ..EditorForm::default() };
    Ok(EditorPage::new(console, form).render_response())
}

/// Saves `form` and redirects to the item, or renders the form again with the error.
pub fn submit_form(console: &Console, form: EditorForm) -> Result<Response> {
    match save_item(console, &form) {
        Ok(result) => Ok(console.redirect_to("/item", &[("id", &result.id), ("done", "saved")])),
        Err(error) => Ok(EditorPage::new(console, form).with_save_error(error).render_response()),
    }
}

fn save_item(console: &Console, form: &EditorForm) -> Result<WriteResult> {
    let EditorForm { id, version, kind, layer, fields, .. } = form;
    let Some(id) = id.clone() else {
        let layer = if console.writable_layers.contains(layer) { *layer } else { console.writable_layers[0] };
        let patch = fields.filter_for_kind(*kind).build_patch(&ItemFields::default());
        return console.apply_change(Change::Create { kind: *kind, layer, name: None, patch, allow_duplicate: false });
    };
    let current = console.service.read_item(&id)?;
    // The patch is computed against `current`, which must therefore be the version that the form displayed.
    if Some(current.item.version) != *version {
        return Err(ServiceError::version_conflict(current));
    }
    let patch = fields.build_patch(&create_fields(&current, fields.text.is_some()));
    console.apply_change(Change::Update { id, expected: *version, patch })
}

/// Converts `stored_item` to form fields: only the raw text if `as_file` is set, otherwise one field per key.
fn create_fields(stored_item: &StoredItem, as_file: bool) -> ItemFields {
    if as_file {
        ItemFields { text: stored_item.text.clone(), ..ItemFields::default() }
    } else {
        ItemFields::from_stored_item(stored_item)
    }
}
