//! Someone who reads.

/// Who a credential, a proxy or a session says that a client is: a user, or with none the holder
/// of an operator's token or certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Identity(pub Option<u32>);

/// Every handler of a closed route finds one in its request.
#[derive(Clone, Debug)]
pub struct Viewer {
    pub uid: Option<u32>,
    pub name: String,
    pub is_operator: bool,
}

impl Viewer {
    /// The user whose jobs alone they may see, or none for an operator.
    pub fn reader(&self) -> Option<u32> {
        self.uid.filter(|_| !self.is_operator)
    }
}
