//! MUNGE credentials, which prove a uid across a cluster. libmunge is loaded on first use, so that
//! the binary runs on nodes without it.

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    mem,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    ptr, slice,
    sync::LazyLock,
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use tokio::{sync::Semaphore, task, time::timeout};

const PATIENCE: Duration = Duration::from_secs(10);
/// A real credential is some hundred bytes.
const MAX_CREDENTIAL: usize = 4096;
const OPTION_SOCKET: c_int = 8;
const OPTION_UID_RESTRICTION: c_int = 9;

/// Each call blocks a thread until munged answers.
static CALLS: Semaphore = Semaphore::const_new(4);
static LIBRARY: LazyLock<Option<Library>> = LazyLock::new(Library::load);

#[derive(Clone, Debug)]
pub struct Munge {
    socket: Option<PathBuf>,
}

#[derive(Debug)]
pub struct Decoded {
    pub uid: u32,
    pub gid: u32,
    pub payload: Vec<u8>,
}

impl Munge {
    /// Without a `socket`, munged is asked at its default one.
    pub fn new(socket: Option<PathBuf>) -> Self {
        Self { socket }
    }

    /// A credential of this process, which whoever holds it can present once.
    pub async fn encode(&self, payload: &[u8]) -> Result<String> {
        let payload = payload.to_vec();
        self.call(move |context| context.encode(&payload, None)).await
    }

    /// A credential that only `uid` can decode, so that this user cannot pass it off to a service.
    pub async fn encode_for(&self, uid: u32, payload: &[u8]) -> Result<String> {
        let payload = payload.to_vec();
        self.call(move |context| context.encode(&payload, Some(uid))).await
    }

    /// Fails for a credential that is forged, expired or already used. No error quotes it.
    pub async fn decode(&self, credential: &str) -> Result<Decoded> {
        ensure!(credential.len() <= MAX_CREDENTIAL, "the munge credential is too long");
        let credential = CString::new(credential).ok().context("the credential holds a NUL")?;
        self.call(move |context| context.decode(&credential)).await
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let socket = self.socket.clone();
        let call = async {
            let permit = CALLS.acquire().await?;
            task::spawn_blocking(move || {
                // Held by the thread, which outlives a timeout.
                let _permit = permit;
                work(&Context::new(socket.as_deref())?)
            })
            .await?
        };
        let late = || anyhow!("munged did not answer within {} s", PATIENCE.as_secs());
        timeout(PATIENCE, call).await.map_err(|_| late())?
    }
}

type Raw = *mut c_void;

/// The functions of `munge.h`.
struct Library {
    create: unsafe extern "C" fn() -> Raw,
    destroy: unsafe extern "C" fn(Raw),
    set: unsafe extern "C" fn(Raw, c_int, ...) -> c_int,
    explain: unsafe extern "C" fn(Raw) -> *const c_char,
    encode: unsafe extern "C" fn(*mut *mut c_char, Raw, *const u8, c_int) -> c_int,
    decode: unsafe extern "C" fn(
        *const c_char,
        Raw,
        *mut *mut u8,
        *mut c_int,
        *mut u32,
        *mut u32,
    ) -> c_int,
}

impl Library {
    fn load() -> Option<Self> {
        /// `F` must be the type of the function `name` in the open `library`.
        unsafe fn function<F>(library: Raw, name: &CStr) -> Option<F> {
            // SAFETY: the caller vouches for the handle and for the type.
            unsafe {
                let address = libc::dlsym(library, name.as_ptr());
                (!address.is_null()).then(|| mem::transmute_copy(&address))
            }
        }
        // SAFETY: the library is never closed, and its major version fixes the functions' types.
        unsafe {
            let library = libc::dlopen(c"libmunge.so.2".as_ptr(), libc::RTLD_NOW);
            if library.is_null() {
                return None;
            }
            Some(Self {
                create: function(library, c"munge_ctx_create")?,
                destroy: function(library, c"munge_ctx_destroy")?,
                set: function(library, c"munge_ctx_set")?,
                explain: function(library, c"munge_ctx_strerror")?,
                encode: function(library, c"munge_encode")?,
                decode: function(library, c"munge_decode")?,
            })
        }
    }
}

/// A live `munge_ctx_t`.
struct Context {
    library: &'static Library,
    raw: Raw,
}

impl Context {
    fn new(socket: Option<&Path>) -> Result<Self> {
        let library = LIBRARY.as_ref().context("cannot load libmunge.so.2; install munge")?;
        // SAFETY: it takes no arguments.
        let raw = unsafe { (library.create)() };
        ensure!(!raw.is_null(), "munge is out of memory");
        let context = Self { library, raw };
        if let Some(socket) = socket {
            let socket = CString::new(socket.as_os_str().as_bytes())?;
            // SAFETY: this option takes a C string, and copies it.
            context.check(unsafe { (library.set)(raw, OPTION_SOCKET, socket.as_ptr()) })?;
        }
        Ok(context)
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the text is null, or a C string that lives until the context's next use.
        let cause = unsafe {
            let text = (self.library.explain)(self.raw);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        };
        Err(anyhow!("munge: {}", cause.unwrap_or_else(|| format!("error {status}"))))
    }

    fn encode(&self, payload: &[u8], reader: Option<u32>) -> Result<String> {
        if let Some(uid) = reader {
            // SAFETY: this option takes a uid.
            self.check(unsafe { (self.library.set)(self.raw, OPTION_UID_RESTRICTION, uid) })?;
        }
        let (mut text, len) = (ptr::null_mut(), payload.len().try_into()?);
        // SAFETY: `len` bytes are readable, and success leaves a C string that is ours to free.
        unsafe {
            self.check((self.library.encode)(&mut text, self.raw, payload.as_ptr(), len))?;
            let credential = CStr::from_ptr(text).to_string_lossy().into_owned();
            libc::free(text.cast());
            Ok(credential)
        }
    }

    fn decode(&self, credential: &CStr) -> Result<Decoded> {
        let (mut bytes, mut len, mut uid, mut gid) = (ptr::null_mut(), 0, u32::MAX, u32::MAX);
        let (decode, text) = (self.library.decode, credential.as_ptr());
        let mut payload = Vec::new();
        // SAFETY: `bytes` stays null or gets `len` bytes that are ours to free, after some errors too.
        let status = unsafe {
            let status = decode(text, self.raw, &mut bytes, &mut len, &mut uid, &mut gid);
            if !bytes.is_null() {
                payload.extend(slice::from_raw_parts(bytes, len.try_into().unwrap_or(0)));
                libc::free(bytes.cast());
            }
            status
        };
        self.check(status).map(|()| Decoded { uid, gid, payload })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the context is live, and not used again.
        unsafe { (self.library.destroy)(self.raw) }
    }
}
