//! A pass's parameters, typed `name<key=value;flag>`.

use std::fmt::Display;
use std::str::FromStr;

use crate::error::{quoted, suggestion};
use crate::{Element, Error, Pipeline, Result};

/// The parameters that a constructor reads. Any that it does not ask for is an error.
///
/// A value in double quotes may hold any character; `\` escapes the next one.
pub struct Params {
    element: Element,
    unread: Vec<(String, Option<String>)>,
    known: Vec<String>,
    takes_pipeline: bool,
}

impl Params {
    /// Reads the parameters of `element` with `read`, and refuses those that it leaves.
    pub fn read<T>(element: &Element, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let unread = split(element.params().unwrap_or(""));
        let mut params = Self {
            element: element.clone(),
            unread,
            known: Vec::new(),
            takes_pipeline: false,
        };
        let value = read(&mut params).map_err(|error| element.locate(error))?;
        let Some((key, _)) = params.unread.first() else {
            return Ok(value);
        };
        let known = || params.known.iter().map(String::as_str);
        let hint = match suggestion(key, known()) {
            _ if params.known.is_empty() => "; it takes none".into(),
            nearest if nearest.is_empty() => format!("; it takes {}", quoted(known())),
            nearest => nearest,
        };
        let message = format!("`{}` has no parameter `{key}`{hint}", element.name());
        Err(element.param_error(key, message))
    }

    /// Whether `name` is given.
    pub fn flag(&mut self, name: &str) -> Result<bool> {
        Ok(self.switch(name)?.unwrap_or(false))
    }

    /// True for `name` or `name=true`, false for `no-name` or `name=false`, else `None`.
    pub fn switch(&mut self, name: &str) -> Result<Option<bool>> {
        let off = !self.take(&format!("no-{name}")).is_empty();
        self.known.push(name.into());
        match self.take(name).pop() {
            _ if off => Ok(Some(false)),
            None => Ok(None),
            Some(None) => Ok(Some(true)),
            Some(Some(text)) => self.parse(name, &text.to_lowercase()).map(Some),
        }
    }

    /// The value of `key=value`; the last one, if there are several.
    pub fn value<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Option<T>> {
        Ok(self.values(key)?.pop())
    }

    /// The value of each `key=value`.
    pub fn values<T: FromStr<Err: Display>>(&mut self, key: &str) -> Result<Vec<T>> {
        self.known.push(key.into());
        let values = self.take(key).into_iter().map(|value| match value {
            Some(text) => self.parse(key, &text),
            None => Err(self
                .element
                .param_error(key, format!("`{key}` needs a value: `{key}=...`"))),
        });
        values.collect()
    }

    /// Every `key=value` that has not been read, for a pass whose keys its user chooses.
    pub fn pairs(&mut self) -> Vec<(String, String)> {
        let pairs = self.unread.extract_if(.., |(_, value)| value.is_some());
        pairs
            .filter_map(|(key, value)| Some((key, value?)))
            .collect()
    }

    /// The passes in parentheses after the name, as in `inline(simplify)`, if there are parentheses.
    ///
    /// A transform [walks](crate::Deps::walks) them, and a [`Composite`](crate::Composite) makes
    /// them part of its pipeline.
    pub fn pipeline(&mut self) -> Option<Pipeline> {
        self.takes_pipeline = true;
        Some(self.element.nested()?.iter().cloned().collect())
    }

    pub(crate) fn refuse_unread_pipeline(&self) -> Result<()> {
        let name = self.element.name();
        match self.element.nested() {
            Some(_) if !self.takes_pipeline => {
                Err((self.element).error(format!("`{name}` takes no passes in parentheses")))
            }
            _ => Ok(()),
        }
    }

    /// `value` as it must be written after `key=`: in quotes, unless it is a plain word.
    pub fn quote(value: &str) -> String {
        quote(value)
    }

    fn take(&mut self, key: &str) -> Vec<Option<String>> {
        let taken = self
            .unread
            .extract_if(.., |(other, _)| other.eq_ignore_ascii_case(key));
        taken.map(|(_, value)| value).collect()
    }

    fn parse<T: FromStr<Err: Display>>(&self, key: &str, text: &str) -> Result<T, Error> {
        text.parse().map_err(|cause| {
            self.element
                .param_error(key, format!("bad value `{text}` for `{key}`: {cause}"))
        })
    }
}

/// The keys and unquoted values of `key=value;flag`.
pub(crate) fn split(text: &str) -> Vec<(String, Option<String>)> {
    let mut params = vec![(String::new(), None::<String>)];
    let (mut chars, mut in_quotes) = (text.chars(), false);
    while let Some(next) = chars.next() {
        let (key, value) = params.last_mut().expect("it starts with one");
        match next {
            '"' => in_quotes = !in_quotes,
            '\\' if in_quotes => value.as_mut().unwrap_or(key).extend(chars.next()),
            ';' if !in_quotes => params.push(Default::default()),
            '=' if !in_quotes && value.is_none() => *value = Some(String::new()),
            _ => value.as_mut().unwrap_or(key).push(next),
        }
    }
    params.retain(|(key, value)| !key.is_empty() || value.is_some());
    params
}

/// `value` as [`split`] will read it back.
pub(crate) fn quote(value: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || "_-.$".contains(c);
    if !value.is_empty() && value.chars().all(plain) {
        return value.into();
    }
    format!("\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\""))
}
