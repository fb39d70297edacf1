//! The client's blocking calls as futures: the same steps on the same state, with the waiting left
//! to the simulation.

use std::cell::{Cell, RefCell, RefMut};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;

use super::driver::Driver;
use super::model::Model;
use super::run::Scene;
use super::world::{self, NEVER, Time, now};
use crate::client::parts::{Child, ReceiveOptions, SendOptions, State, Want};
use crate::config::Options;
use crate::error::{Result, error};
use crate::message::{Destination, Message};

/// A computer that runs one client at a time, shared by the programs on it.
pub struct Machine {
    pub number: usize,
    pub scene: Rc<Scene>,
    pub driver: RefCell<Option<Driver>>,
    /// When a program next has to be polled.
    pub wake_at: Cell<Time>,
}

pub fn options(pairs: &[(&str, &str)]) -> Options {
    let add = |options: Options, &(name, value)| options.with(name, value).unwrap();
    pairs.iter().fold(Options::new(), add)
}

fn destination(name: &str) -> Destination {
    name.parse().unwrap()
}

impl Machine {
    pub fn model(&self) -> RefMut<'_, Model> {
        self.scene.model.borrow_mut()
    }

    pub fn driver(&self) -> RefMut<'_, Driver> {
        RefMut::map(self.driver.borrow_mut(), |it| it.as_mut().unwrap())
    }

    fn wake_by(&self, time: Time) {
        self.wake_at.set(self.wake_at.get().min(time));
    }

    /// Waits for a time, or until `is_over`, which is asked whenever the run enters a new phase.
    pub async fn idle(&self, until: Time, mut is_over: impl FnMut() -> bool) {
        let poll = |_: &mut std::task::Context| match until <= now() || is_over() {
            true => Poll::Ready(()),
            false => {
                self.wake_by(until);
                Poll::Pending
            }
        };
        poll_fn(poll).await;
    }

    pub async fn sleep(&self, time: Time) {
        self.idle(now() + time, || false).await;
    }

    /// A call that each message makes, which is not told the time.
    pub fn quickly<R>(&self, call: impl FnOnce(&mut State) -> R) -> R {
        let mut driver = self.driver();
        let result = call(&mut driver.state);
        driver.after_call();
        result
    }

    pub fn change<R>(&self, call: impl FnOnce(&mut State) -> R) -> R {
        let mut driver = self.driver();
        driver.state.now = world::instant();
        let result = call(&mut driver.state);
        driver.state.make_progress();
        driver.check_io();
        driver.after_call();
        // It may have met the want of another program.
        self.wake_by(now());
        result
    }

    /// Waits until `want` is met, and says whether it is.
    pub async fn wait(&self, want: Want, until: Time, gives_up: impl Fn() -> bool) -> bool {
        let mut is_first = true;
        let is_over = || {
            let mut driver = self.driver();
            let is_met = driver.state.is_met(want);
            if !is_met {
                driver.state.now = world::instant();
                driver.state.pursue(want);
                driver.write();
                if std::mem::take(&mut is_first) {
                    driver.patrol_soon();
                }
            }
            is_met || gives_up()
        };
        self.idle(until, is_over).await;
        self.driver().state.is_met(want)
    }

    pub async fn when<R>(&self, want: Want, call: impl FnOnce(&mut State) -> R) -> R {
        self.wait(want, NEVER, || false).await;
        self.quickly(call)
    }

    pub async fn connect(&self, options: Options) -> Result<()> {
        *self.driver.borrow_mut() = Some(Driver::new(&self.scene, self.number, options));
        self.change(|state| state.dial(vec!["bus".into()]));
        self.when(Want::Connected, |state| state.check()).await
    }

    pub async fn close_client(&self) -> Result<()> {
        let until = self.close_deadline();
        self.change(State::begin_close);
        self.wait(Want::Quiet, until, || false).await;
        let flushed = self.change(State::finish_closing_all);
        self.wait(Want::Disconnected, until, || false).await;
        self.change(|state| state.end(error!(Disposed, "the client has been closed")));
        flushed
    }

    fn close_deadline(&self) -> Time {
        now() + self.driver().state.close_timeout().as_micros() as Time
    }

    async fn open(
        &self,
        kind: fn(usize) -> Child,
        open: impl FnOnce(&mut State) -> Result<usize>,
    ) -> Result<usize> {
        let index = self.change(open)?;
        let ready = self.ready(kind(index)).await;
        if ready.is_err() {
            let _ = self.close(kind(index)).await;
        }
        ready.map(|()| index)
    }

    async fn ready(&self, child: Child) -> Result<()> {
        (self.when(Want::Ready(child), |state| state.readiness(child))).await
    }

    pub async fn session(&self, mode: &str) -> Result<usize> {
        let options = options(&[("acknowledge", mode)]);
        (self.open(Child::Session, |state| state.open_session(&options))).await
    }

    pub async fn producer(&self, session: usize, to: &str, options: &Options) -> Result<usize> {
        let to = destination(to);
        let open = |it: &mut State| it.open_producer(session, Some(&to), options, String::new);
        self.open(Child::Producer, open).await
    }

    pub async fn consumer(&self, session: usize, from: &str, options: &Options) -> Result<usize> {
        let open = |state: &mut State| state.open_consumer(session, &destination(from), options);
        self.open(Child::Consumer, open).await
    }

    /// Closes something and lets go of it.
    pub async fn close(&self, child: Child) -> Result<()> {
        let closed = self.close_and_keep(child).await;
        self.change(|state| state.release(child));
        closed
    }

    pub async fn close_and_keep(&self, child: Child) -> Result<()> {
        let until = self.close_deadline();
        if !self.change(|state| state.begin_closing(child)) {
            return Ok(());
        }
        self.wait(Want::Closed(child), until, || false).await;
        self.change(|state| state.finish_closing(child))
    }

    /// Posts what `compose` makes once there is room, and gives its sequence.
    pub async fn post(
        &self,
        producer: usize,
        options: SendOptions<'_>,
        compose: impl FnOnce() -> Message,
    ) -> Result<u64> {
        let post = |state: &mut State| state.post(producer, &compose(), options);
        let room = Want::Room(producer, options.transaction);
        Ok(self.when(room, post).await?.sequence)
    }

    /// `None` if the time runs out or the caller gives up.
    pub async fn receive(
        &self,
        consumer: usize,
        options: ReceiveOptions,
        until: Time,
        gives_up: impl Fn() -> bool,
    ) -> Result<Option<Message>> {
        let want = Want::Message(consumer, options);
        if !self.wait(want, until, gives_up).await {
            return Ok(None);
        }
        let mut message = Message::new();
        let loaded = self.quickly(|state| state.receive(consumer, options, &mut message))?;
        Ok(loaded.map(|_| message))
    }

    pub async fn end_transaction(&self, session: usize, commit: bool) -> Result<()> {
        self.change(|state| state.end_transaction(session, commit))?;
        self.ready(Child::Session(session)).await
    }
}
