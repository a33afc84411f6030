//! Calls: which kind of function is meant, and those that need more than their arguments' values.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::Binder;
use super::from::names;
use crate::sql::functions::dates::{self, Unit};
use crate::sql::functions::{self, wrong_count};
use crate::sql::lexed::Literal;
use crate::sql::values::{Term, Type};
use crate::{Error, Fault};

/// A call, taken apart.
pub(super) struct Call<'q> {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<&'q ast::Expr>,
    pub has_star: bool,
    pub is_distinct: bool,
    pub clauses: &'q [ast::FunctionArgumentClause],
    pub function: &'q ast::Function,
}

/// Whether it is one that is written without brackets.
pub(super) fn is_bare_function(word: &str) -> bool {
    ["utc_timestamp", "utc_date", "utc_time"].iter().any(|known| known.eq_ignore_ascii_case(word))
}

impl Binder<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Term, Error> {
        let name = names(&function.name).join(".").to_lowercase();
        let mut call =
            Call { name, arguments: Vec::new(), has_star: false, is_distinct: false, clauses: &[], function };
        if let FunctionArguments::List(list) = &function.args {
            (call.is_distinct, call.clauses) =
                (list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct), &list.clauses);
            for argument in &list.args {
                match argument {
                    FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => call.arguments.push(expr),
                    FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                        if call.name == "count" && list.args.len() == 1 =>
                    {
                        call.has_star = true
                    }
                    _ => return Err(wrong_count(&call.name)),
                }
            }
        }
        if function.filter.is_some()
            || function.null_treatment.is_some()
            || !call.clauses.is_empty() && call.name != "group_concat"
        {
            return Err(Error::unsupported(format!("this clause of {}()", call.name)));
        }
        match self.aggregate(&call)? {
            Some(term) => Ok(term),
            None if call.is_distinct || !function.within_group.is_empty() => {
                Err(Error::unsupported(format!("{}() as an aggregate", call.name)))
            }
            None if function.over.is_some() => self.window_function(&call),
            None => self.scalar(&call.name, &call.arguments),
        }
    }

    pub(super) fn scalar(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Term, Error> {
        let zone = self.zone;
        match (name, arguments) {
            ("search", _) => self.search(arguments),
            ("database" | "schema", []) => Ok(Term::text(&self.lexed.request.schema)),
            ("unix_timestamp", []) => self
                .now(&[])
                .and_then(|now| functions::call(name, vec![dates::local(now.clone(), now.ty, zone)?], zone)),
            ("now" | "sysdate" | "current_timestamp" | "localtime" | "localtimestamp", _) => {
                self.now(arguments).and_then(|now| dates::local(now.clone(), now.ty, zone))
            }
            ("curdate" | "current_date", []) => self.scalar("now", &[])?.into_any(Type::Date, zone),
            ("curtime" | "current_time", _) => {
                self.scalar("now", arguments)?.into_any(Type::Time(None), zone)
            }
            ("utc_timestamp", _) => self.now(arguments),
            ("utc_date", []) => self.now(&[])?.into_any(Type::Date, zone),
            ("utc_time", _) => self.now(arguments)?.into_any(Type::Time(None), zone),
            ("date_add" | "adddate" | "date_sub" | "subdate", [moment, count]) => {
                self.shift(moment, count, name.contains("sub"))
            }
            ("timestampadd", [ast::Expr::Identifier(unit), count, moment]) => {
                Unit::named(&unit.value)?.add(self.value(moment)?, self.value(count)?, false, zone)
            }
            ("timestampdiff", [ast::Expr::Identifier(unit), rest @ ..]) => {
                Unit::named(&unit.value)?.between(self.values(rest.iter().copied())?, zone)
            }
            _ => {
                self.is_volatile |= name == "rand";
                functions::call(name, self.values(arguments.iter().copied())?, zone)
            }
        }
    }

    /// In UTC.
    fn now(&mut self, arguments: &[&ast::Expr]) -> Result<Term, Error> {
        let places = match arguments {
            [] => 0,
            [places] => self.count(places)?.min(6) as u8,
            _ => return Err(wrong_count("now")),
        };
        let now = self.slot((places > 0).into());
        now.typed(Type::DateTime(Some(if places > 0 { 6 } else { 0 })))
            .into_any(Type::DateTime(Some(places)), self.zone)
    }

    fn search(&mut self, arguments: &[&ast::Expr]) -> Result<Term, Error> {
        let misuse = || {
            Fault::WrongArgument.with("search() takes a string or a parameter, and needs a logstore in its own FROM. In a join, write search(table, '...')")
        };
        let (table, text) = match arguments {
            [ast::Expr::Value(text)] => (None, text),
            [ast::Expr::Identifier(table), ast::Expr::Value(text)] => (Some(&table.value), text),
            _ => return Err(misuse()),
        };
        let Some(&Literal::Search(search)) = self.lexed.literal(text.span) else { return Err(misuse()) };
        let mut found =
            self.scope().searches.iter().filter(|(alias, _)| table.is_none_or(|table| table == alias));
        found
            .next()
            .filter(|_| found.next().is_none())
            .map(|(_, columns)| columns[search].clone())
            .ok_or_else(misuse)
    }
}
