"""The spelling of every key. Scripts know each by its name here."""

from enum import StrEnum

FORMAT_VERSION = 2
NAMESPACE = "loopline:"
RUN_QUEUE = "loopline"
BACKGROUND_QUEUE = "loopline-background"


class Key(StrEnum):
    """The core's keys. A value that ends in a colon is a prefix.

    `make docs` reads each docstring, in the form "Per ID: what it holds. Lasts how long."
    """

    FORMAT = "loopline:format"
    """The format version. Lasts for good."""

    SEEN = "loopline:seen:"
    """Per message: the run that it started, so that a duplicate is dropped. Also marks a notice as given.

    Lasts 48 hours; for a stranger's id, the retention; for a full inbox's notice, 1 minute.
    """
    RATE = "loopline:rate:"
    """Per user: their messages in this minute. Lasts 1 minute."""
    INBOX = "loopline:inbox:"
    """Per session: its waiting messages, in order. Lasts until they are taken, or the retention."""
    PENDING = "loopline:pending:"
    """Per channel: messages that wait for a download. Lasts until they are complete, or the retention."""
    ACCESS = "loopline:access"
    """Who was paired, allowed or revoked: one field for each person. Lasts for good."""
    LINKS = "loopline:links"
    """Each linked account's list of its person's accounts. Lasts until `/unlink`."""
    PARTED = "loopline:parted"
    """When each pair of accounts was unlinked, for counting votes on earlier requests. Lasts for good."""
    PAIRING = "loopline:pairing"
    """The unused pairing code. Lasts until it is used, or the retention."""
    API_KEYS = "loopline:api-keys"
    """The name, powers and hash of each API key, revoked ones too. Lasts for good."""
    ASKED = "loopline:asked:"
    """Per run: the session of a question from HTTP or Python. Lasts the retention."""
    TICKET = "loopline:ticket:"
    """Per ticket hash: the user and session that a browser may use. Lasts 60 seconds, or one use."""

    SESSION = "loopline:session:"
    """Per session: its conversation, lease, job, working run, model and stops. Lasts the retention."""
    TRANSCRIPT = "loopline:transcript:"
    """Per conversation: its entries, compressed as each turn ends. Lasts the retention."""
    HANDED = "loopline:handed:"
    """Per scope: addresses that a steered model composed and gave to an added tool. Lasts the retention."""
    POSTS = "loopline:posts:"
    """Per session: the newest 20 posts that the bot made from outside the conversation.

    Lasts until the next message or `/reset`, or the retention.
    """
    READY = "loopline:ready:"
    """Per session: waiting runs that can resume. Lasts until they do, or the retention."""
    OPEN_RUNS = "loopline:open-runs:"
    """Per session: its unfinished runs. Lasts until they end, or the retention."""
    RUN = "loopline:run:"
    """Per run: its request, checkpoint, timeline, costs and reply, compressed once it ends.

    Lasts the retention.
    """
    SIGNALS = "loopline:signals:"
    """Per run: its mailbox, with what has arrived for its waits. Lasts until the run ends."""
    RUNS = "loopline:runs"
    """An index of runs by time. Lasts the retention."""
    OWNED = "loopline:owned:"
    """Per scope: the names of its keys, for `/forget all`. Lasts the retention."""
    ERASING = "loopline:erasing:"
    """Per scope: the cards that `/forget all` withdrew. Lasts until the scope's files are deleted."""
    ERASED = "loopline:erased"
    """Scopes that were just erased, by time. Lasts an hour."""
    BLOB = "loopline:blob:"
    """Per file: the bytes of an attachment, a shrunk image or an outgoing file.

    Lasts until it is read, sent, refused or cancelled, or the retention; an unfinished download, 10 minutes.
    """
    FILE_MARKS = "loopline:file-marks:"
    """Per scope: which of its workspace's files hold outside text. Lasts as long as the files."""
    MOUNT_MARKS = "loopline:mount-marks"
    """Which files in mounts hold outside text. Lasts as long as the files."""

    APPROVAL = "loopline:approval:"
    """Per approval: the call, its votes, its cards and the decision. Lasts the retention."""
    CARDS = "loopline:cards:"
    """Per session: its waiting approvals. Lasts until they are decided, or the retention."""
    RULES = "loopline:rules"
    """The rules and groups in force, why an edit was refused, and whom the settings list. Lasts for good."""
    GROUPS = "loopline:groups"
    """The members of each platform group that the rules name. Lasts for good."""
    ALWAYS = "loopline:always:"
    """Per session: what the Always button allowed. Lasts until `/reset`, or the retention."""
    AUDIT = "loopline:audit"
    """An index of approvals by time. Lasts the retention."""

    TRAIL = "loopline:trail"
    """The audit trail's entries. Lasts `LOOPLINE_AUDIT_DAYS` for each entry."""
    TRAIL_HEAD = "loopline:trail-head"
    """Where the audit trail starts and ends. Lasts for good."""
    TRAIL_TEXTS = "loopline:trail-texts:"
    """Per scope and week: the arguments and reasons in the audit trail. Lasts as long as their entries."""
    TRAIL_AUTHOR = "loopline:trail-author:"
    """Per user: the audit entries whose texts they wrote as an approver. Lasts as long as those entries."""
    TRAIL_SALT = "loopline:trail-salt:"
    """Per scope: the secret that salts the digests in its audit entries. Lasts the retention."""

    DUE = "loopline:due"
    """Sessions that need a worker, for the sweeper. Lasts while each has unfinished work."""
    EXPIRIES = "loopline:expiries"
    """When each waiting approval expires. Lasts until each is closed."""
    DEADLINES = "loopline:deadlines"
    """When each waiting run's next wait times out, or its keys need renewing. Lasts while each waits."""
    TIMERS = "loopline:timers"
    """When each timer fires. Lasts until each is handled or cancelled."""
    TIMER = "loopline:timer:"
    """Per timer: the lease of the worker that handles it. Lasts while it is in use."""
    JOB_COUNTER = "loopline:job-counter"
    """The number of the latest RQ job. Lasts for good."""
    SWEEP = "loopline:sweep"
    """When Redis was last seen up, and the grace that leases have after an outage. Lasts for good."""

    OUTBOX = "loopline:outbox:"
    """Per session: the entries to send. Lasts until they are sent, or the retention."""
    DELIVERY = "loopline:delivery:"
    """Per session: the sending bot's lease and progress. Lasts until all is sent, or the retention."""
    DELIVERIES = "loopline:deliveries:"
    """Per line: the sessions that have entries to send. Lasts until they are sent, or the retention."""
    BELL = "loopline:bell:"
    """Per line: a signal that wakes a bot to send. Lasts 1 minute."""
    UNDELIVERED = "loopline:undelivered"
    """The newest 1,000 entries that delivery gave up on. Lasts the retention."""
    CLOSED = "loopline:closed:"
    """Per chat: its sessions that refuse posts, with the cause. Lasts 24 hours, or until the chat writes."""
    CHANNEL = "loopline:channel:"
    """Per channel and name: a channel's small values, such as its previews. Lasts the retention at most."""
    LOCK = "loopline:lock:"
    """Per name: a lock, such as that of the bot that polls Telegram. Lasts one lease, which is renewed."""

    BOTS = "loopline:bots"
    """Each running bot's latest heartbeat. Lasts 15 seconds for each bot."""
    CHANNELS = "loopline:channels"
    """When each channel last had a bot. Lasts the retention."""
    COUNTERS = "loopline:counters"
    """The totals for `/metrics`. Lasts the retention."""
    GROWTH = "loopline:growth"
    """The memory in use, for each of the latest 200 hours in which a run ended. Lasts the retention."""
    RESTORING = "loopline:restoring:"
    """Per restore: the keys that it has loaded so far. Lasts until the restore ends, or a day."""

    # Publish and subscribe.
    EVENTS = "loopline:events:"
    """Per run: its live events, for previews and streams. Lasts no time: it is published, not stored."""
    CANCELLED = "loopline:cancelled"
    """Tells workers that a run was cancelled. Lasts no time: it is published, not stored."""
    ANNOUNCED = "loopline:announced"
    """Names a key that has new work, to wake idle processes. Lasts no time: it is published, not stored."""
    REPLICATED = "loopline:replicated"
    """A mark for replicas to confirm, behind each batch. Lasts no time: it is published, not stored."""
    PRESENT = "loopline:present:"
    """Per name: shows that a database has a worker, or that a terminal has a session open.

    Lasts no time: it is published, not stored.
    """
