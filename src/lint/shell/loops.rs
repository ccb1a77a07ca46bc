//! Loops. One over known words is followed once for each; any other until its variables settle.

use super::{
    Fate, Loss, Route, Value,
    ast::{Statement, Word},
    fate::leaves_failing,
    premises::{Extent, Premise, Test},
    walk::{Context, Flow, Frame, UNDECIDED, Walker},
};

impl<'t> Walker<'_, 't> {
    /// One round of a loop. Without `set -e` only the last round's status counts.
    fn round(&mut self, body: &[Statement], context: &Context<'t>) -> Flow {
        self.frames.push(Frame::default());
        let flow =
            self.within(Extent::Round, |walker| walker.block(body, &context.with_status(Fate::Lost(Loss::NoErrexit))));
        let mut ends = self.frames.pop().map(|frame| frame.exits).unwrap_or_default();
        ends.extend((flow != Flow::Left).then(|| self.state.clone()));
        self.resume(ends)
    }

    /// Rounds of which it is not known how many there are, or whether there are any.
    fn rounds(&mut self, mut round: impl FnMut(&mut Self) -> Flow) -> Flow {
        for _ in 0..2 {
            let mut merged = self.state.clone();
            let has_lost = self.perhaps(&mut round) != Flow::Left && merged.merge(&self.state);
            self.state = merged;
            if !has_lost {
                break;
            }
        }
        UNDECIDED
    }

    /// A round for each item, which `bind` gives to the loop's variables.
    fn rounds_over(
        &mut self,
        items: &[Value<'t>],
        bind: impl Fn(&mut Self, &Value<'t>),
        body: &[Statement],
        context: &Context<'t>,
    ) -> Flow {
        // Then it does not reach every item of a list.
        let stops = |inner: &Statement| matches!(inner.name(), Some(word @ ("break" | "exit" | "return")) if word == "break" || !leaves_failing(inner, word));
        let stops_early = body.iter().any(|statement| statement.holds(&mut |inner| stops(inner)));
        let has_left = |walker: &mut Self, item: &Value<'t>| {
            let is_listed = if item.listings.is_empty() { Test::always() } else { Test::has_text(item) };
            let is_listed = Premise::new(is_listed, item.at.clone());
            let route = if stops_early { Route::Other } else { item.route.clone() };
            let item = &Value { is_one_item: true, route, ..item.clone() };
            let round = |walker: &mut Self| {
                bind(walker, item);
                walker.assuming(is_listed.clone(), |walker| walker.round(body, context))
            };
            (if item.known().is_some() { round(walker) } else { walker.rounds(round) }) == Flow::Left
        };
        let has_left = self.within(Extent::Loop, |walker| items.iter().any(|item| has_left(walker, item)));
        self.succeeds_if(Test::Inner);
        if has_left { Flow::Left } else { UNDECIDED }
    }

    pub fn for_loop(
        &mut self,
        variable: &str,
        words: Option<&[Word]>,
        body: &[Statement],
        context: &Context<'t>,
    ) -> Flow {
        let items = match words {
            Some(words) => self.fields(words, &context.with_status(Fate::Lost(Loss::Substitution))),
            None => self.state.arguments.to_vec(),
        };
        self.rounds_over(&items, |walker, item| walker.state.set(variable, item.clone()), body, context)
    }

    pub fn while_loop(
        &mut self,
        statement: &Statement,
        condition: &[Statement],
        body: &[Statement],
        is_until: bool,
        context: &Context<'t>,
    ) -> Flow {
        if let [read] = condition
            && read.name() == Some("read")
        {
            let (words, input) = (self.fields(read.words(), context), context.input.clone());
            let lines: Vec<Value<'t>> =
                input.text.lines().filter(|line| !line.trim().is_empty()).map(|line| input.with_text(line)).collect();
            return self.rounds_over(&lines, |walker, line| walker.read(&words[1..], line), body, context);
        }
        let text = context.script.slice(&statement.span);
        let counts =
            ["-lt", "-le", "-gt", "-ge", "-eq", "((", "date ", "SECONDS"].iter().any(|sign| text.contains(sign));
        let calls = self.trace.calls.len();
        let round = |walker: &mut Self| match walker.block(condition, &context.tested(Fate::Handled, true)) {
            Flow::Next(holds) if holds != Some(is_until) => {
                let succeeded = walker.premise(context.script.place(&condition.last().unwrap_or(statement).span));
                let goes_on = if is_until { succeeded.negated() } else { succeeded };
                walker.assuming(goes_on, |walker| walker.round(body, &Context { is_guarded: true, ..context.clone() }))
            }
            other => other,
        };
        self.within(Extent::Loop, |walker| walker.rounds(round));
        self.succeeds_if(Test::Inner);
        if text.contains("sleep ") && !counts && !context.is_bounded && self.trace.calls.len() > calls {
            let keyword = statement.span.start..statement.span.start + "while".len();
            self.trace.endless_loops.push(context.script.place(&keyword));
        }
        UNDECIDED
    }
}
