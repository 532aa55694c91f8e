//! The capability as the runtime knows it, and the host side of `toolcell:plugin/native`.

use toolcell_policy::keys::{self, Key};
use toolcell_runtime::types::Error;
use toolcell_runtime::{Answer, Attempt, Capability, GuestError, Instance, Setup};
use wasmtime::component::{HasSelf, Linker};

use self::toolcell::plugin::native::{self, Grammar, Instruction, Tree};
use crate::pool::{Gate, NativeLibraries};

toolcell_runtime::bindings!("../../../wit", "import toolcell:plugin/native@1.0.0;", { default: async | trappable }, {});

impl Capability for NativeLibraries {
    const KEYS: &'static [&'static Key] = keys::NATIVE;

    type Gate<'a> = Gate<'a>;

    fn new(setup: &Setup<'_>) -> Self {
        Self { idle: setup.leases.table() }
    }

    fn gate<'a>(&'a self, attempt: &'a Attempt) -> Gate<'a> {
        // Input can take a helper over, so one never serves two clients or two tools.
        let owner = attempt.owner(attempt.grant().tool());
        Gate { idle: &self.idle, rules: &attempt.invocation.rules, owner }
    }

    fn link(linker: &mut Linker<Instance>) -> wasmtime::Result<()> {
        native::add_to_linker::<_, HasSelf<_>>(linker, |instance| instance)
    }
}

impl GuestError for crate::Error {
    fn for_guest(self, attempt: &Attempt) -> Error {
        match self {
            Self::Refused(refusal) => attempt.refuse(&refusal),
            Self::Invalid(message) => Error::Invalid(message),
            Self::Limit(message) => Error::Limit(message),
            Self::Helper(_) => Error::Other(self.to_string()),
        }
    }
}

impl native::Host for Instance {
    async fn disassemble(
        &mut self,
        architecture: String,
        big_endian: bool,
        address: u64,
        code: Vec<u8>,
    ) -> Answer<Vec<Instruction>> {
        let call = self.call()?.clone();
        let convert = |crate::Instruction { address, size, mnemonic, operands }| Instruction {
            address,
            size,
            mnemonic,
            operands,
        };
        let gate = call.gate::<NativeLibraries>();
        let decoded = gate.disassemble(&architecture, big_endian, address, &code).await;
        self.answer(decoded.map(|decoded| decoded.into_iter().map(convert).collect()))
    }

    async fn describe_grammar(&mut self, language: String) -> Answer<Grammar> {
        let call = self.call()?.clone();
        let grammar = call.gate::<NativeLibraries>().grammar(&language).await;
        self.answer(grammar.map(|crate::Grammar { kinds, fields }| Grammar { kinds, fields }))
    }

    async fn parse(&mut self, language: String, source: String) -> Answer<Tree> {
        let call = self.call()?.clone();
        let tree = call.gate::<NativeLibraries>().parse(&language, &source).await;
        self.answer(tree.map(|(has_errors, nodes)| Tree { nodes, has_errors }))
    }
}
