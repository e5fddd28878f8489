// SPDX-License-Identifier: MIT
#include "arguments.h"

#include <anycall.h>
#include <assert.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scene.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(...) \
	((const long[]){ __VA_ARGS__ })[below(ARRAY_SIZE(((const long[]){ __VA_ARGS__ })))]
#define WORDS(first, last) ((2ULL << (last)) - (1ULL << (first)))

#define PAGE 4096
#define POOL_SIZE (512 * 1024)
#define EDGES 32
/* No SIZE is larger, so that no call reaches the memory of another. */
#define BUFFER_SIZE 160
#define MAX_ITEMS 3
#define UNWRITTEN 0xa5a5a5a5a5a5a5a5
#define UNKNOWN_FLAG 0x40000000

struct piece {
	uint64_t *words;
	unsigned int count;
	uint64_t unsteady; /* a bit for each word */
};

static uint64_t state;
/* The kernel engine's window, and ordinary memory. */
static char *pools[2];
static size_t pool_used;
/* Pages that are each followed by one without access. */
static char *edges;
static unsigned int edges_used;
static const char *read_only;
static struct piece pieces[8192];
static unsigned int piece_count;

static char *map(size_t size, int protection)
{
	char *memory = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert(memory != MAP_FAILED);
	return memory;
}

void arguments_init(uint64_t seed)
{
	state = mix(1, seed);
	pools[0] = anycall_malloc(POOL_SIZE);
	pools[1] = map(POOL_SIZE, PROT_READ | PROT_WRITE);
	read_only = map(PAGE, PROT_READ);
	edges = map(2 * PAGE * EDGES, PROT_NONE);
	for (int i = 0; i < EDGES; i++)
		mprotect(edges + 2 * PAGE * i, PAGE, PROT_READ | PROT_WRITE);
}

void arguments_reset(void)
{
	pool_used = edges_used = piece_count = 0;
}

uint64_t below(uint64_t limit)
{
	state += 0x9e3779b97f4a7c15;
	return (mix(mix(0, state), 0) >> 16) % limit;
}

static bool is_bad(void)
{
	return !below(16);
}

unsigned int next_piece(void)
{
	return piece_count;
}

uint64_t digest_pieces(unsigned int first, unsigned int end)
{
	uint64_t digest = 0;

	for (const struct piece *piece = pieces + first; piece < pieces + end; piece++) {
		for (unsigned int i = 0; i < piece->count; i++) {
			uint64_t word = piece->words[i];

			digest = mix(digest, piece->unsteady >> i & 1 ? word != UNWRITTEN : word);
		}
	}
	return digest;
}

void spoil_piece(unsigned int first, unsigned int end)
{
	if (first < end && pieces[first].count && !pieces[first].unsteady)
		pieces[first].words[pieces[first].count - 1] ^= 1;
}

/* Returns where a copy of @bytes is, or of their first part only, or an address to fault on. */
static long place(int kind, const void *bytes, size_t size, uint64_t unsteady)
{
	unsigned int count = (size + 7) / 8;
	uint64_t *words;

	if (!(kind & TOUCHED) && is_bad()) {
		if (edges_used == EDGES || below(2))
			return ONE_OF(kind & NEVER_NULL ? 1 : 0, 8, (long)read_only,
				      (long)edges + PAGE, LONG_MIN, -PAGE);
		count = below(count);
		words = (uint64_t *)(edges + 2 * PAGE * edges_used++ + PAGE) - count;
	} else {
		words = (uint64_t *)(pools[below(2)] + pool_used);
		pool_used += 8 * count;
	}
	assert(pool_used <= POOL_SIZE && piece_count < ARRAY_SIZE(pieces));
	for (unsigned int i = 0; i < count; i++)
		words[i] = UNWRITTEN;
	if (bytes)
		memcpy(words, bytes, size < 8 * count ? size : 8 * count);
	pieces[piece_count++] = (struct piece){ words, count, unsteady };
	return (long)words;
}

#define PLACE(kind, ...) place(kind, &(__VA_ARGS__), sizeof(__VA_ARGS__), 0)

static long draw_descriptor(int kind)
{
	if (is_bad())
		return ONE_OF(-1, AT_FDCWD, FD_LIMIT - 1, FD_LIMIT, INT_MAX, 1L << 32 | FD_STREAM);
	if (kind == ANY || !below(8))
		return below(FD_FIRST_FREE + 8);

	switch (kind) {
	case AT:
		return ONE_OF(AT_FDCWD, FD_ROOT, FD_ROOT, FD_SUBDIRECTORY);
	case DIRECTORY:
		return ONE_OF(FD_ROOT, FD_ROOT, FD_SUBDIRECTORY);
	case EPOLL:
		return FD_EPOLL;
	case INOTIFY:
		return FD_INOTIFY;
	case LISTENER:
		return FD_LISTENER;
	case PIPE_IN:
		return ONE_OF(FD_PIPE_IN, FD_OTHER_PIPE_IN);
	case PIPE_OUT:
		return ONE_OF(FD_PIPE_OUT, FD_OTHER_PIPE_OUT);
	case READER:
		return ONE_OF(FD_FILE, FD_PIPE_OUT, FD_STREAM, FD_DATAGRAM, FD_EVENT, FD_INOTIFY);
	case REGULAR:
		return ONE_OF(FD_FILE, FD_OTHER_FILE, FD_APPENDING);
	case SOCKET:
		return FD_STREAM + below(4);
	case TIMER:
		return FD_TIMER;
	case UNCONNECTED:
		return ONE_OF(FD_NEW_STREAM, FD_NEW_DATAGRAM);
	case WRITER:
		return ONE_OF(FD_FILE, FD_APPENDING, FD_PIPE_IN, FD_STREAM_PEER, FD_DATAGRAM_PEER);
	default:
		return FD_FIRST_FREE + below(8);
	}
}

static long draw_fcntl_argument(int command)
{
	struct flock lock;

	if (command == F_SETFL)
		return O_NONBLOCK | ONE_OF(0, O_APPEND, O_NOATIME);
	if (command != F_GETLK && command != F_SETLK && command != F_OFD_SETLK)
		return ONE_OF(0, 1, 8, FD_FIRST_FREE, FD_LIMIT, 2 * PAGE, -1);
	memset(&lock, 0, sizeof(lock));
	lock.l_type = below(4);
	lock.l_start = below(64);
	lock.l_len = below(64);
	return PLACE(0, lock);
}

static long draw_open_flags(void)
{
	long flags = ONE_OF(O_RDONLY, O_WRONLY, O_RDWR);

	flags |= ONE_OF(0, 0, O_CREAT, O_CREAT | O_EXCL, O_TRUNC, O_APPEND | O_CLOEXEC);
	return flags | (below(4) ? 0 : ONE_OF(O_DIRECTORY, O_NOFOLLOW, O_PATH, O_TMPFILE, -1));
}

static long draw_number(int kind, long previous)
{
	const bool bad = is_bad();

	switch (kind) {
	case ADDRESS_SIZE: /* 2 would ask for a random name */
		return bad ? ONE_OF(0, 1, 4, 129, -1) : (long)sizeof(struct sockaddr_un);
	case AT_FLAGS:
		return bad ? UNKNOWN_FLAG :
			     ONE_OF(0, 0, 0, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH, AT_REMOVEDIR);
	case CHILD:
		return bad ? ONE_OF(1, INT_MIN) : ONE_OF(-1, 0);
	case CLOCK:
		return bad ? ONE_OF(CLOCK_THREAD_CPUTIME_ID, CLOCK_MONOTONIC_RAW, 99, -1) :
			     ONE_OF(CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_BOOTTIME);
	case CLOEXEC:
		return bad ? UNKNOWN_FLAG : ONE_OF(0, O_CLOEXEC);
	case COUNT:
		return bad ? -1 : (long)below(BUFFER_SIZE + 1);
	case FAMILY:
		return bad ? ONE_OF(-1, 1000) : AF_UNIX;
	case FCNTL:
		return ONE_OF(F_DUPFD, F_DUPFD_CLOEXEC, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_GETLK,
			      F_SETLK, F_OFD_SETLK, F_GETOWN, F_GETPIPE_SZ, F_SETPIPE_SZ,
			      F_GET_SEALS, 999);
	case FCNTL_ARGUMENT:
		return draw_fcntl_argument(previous);
	case FLOCK:
		return LOCK_NB | (bad ? 0 : ONE_OF(LOCK_SH, LOCK_EX, LOCK_UN));
	case IOCTL:
		return ONE_OF(FIONREAD, FIONREAD, FIOCLEX, FIONCLEX, FIOQSIZE, TCGETS, 0);
	case ITEMS:
		return bad ? ONE_OF(0, -1) : 1 + (long)below(MAX_ITEMS);
	case LEVEL:
		return bad ? -1 : SOL_SOCKET;
	case MASK_SIZE:
		return bad ? 4 : 8;
	case MESSAGES:
		return below(3);
	case MESSAGE_FLAGS:
		return ONE_OF(0, 0, MSG_PEEK, MSG_TRUNC, MSG_NOSIGNAL, MSG_CMSG_CLOEXEC);
	case MODE:
		return bad ? ONE_OF(0, 0400, 07777, -1) : ONE_OF(0777, 0777, 0755, 0666);
	case NODE: /* no FIFO, which open() would wait on */
		return 0666 | (bad ? ONE_OF(S_IFDIR, S_IFMT) : ONE_OF(S_IFREG, S_IFSOCK, S_IFCHR));
	case NONBLOCK:
		return O_NONBLOCK | (bad ? UNKNOWN_FLAG : ONE_OF(0, O_CLOEXEC));
	case NO_WAIT:
		return bad ? 1L << 32 : 0;
	case OFFSET:
		return bad ? ONE_OF(-1, -2, FILE_SIZE_LIMIT, 1L << 32, LONG_MAX, LONG_MIN) :
			     (long)below(ONE_OF(64, 64, FILE_SIZE_LIMIT));
	case OPEN_FLAGS:
		return draw_open_flags();
	case OPEN_HOW_SIZE:
		return bad ? ONE_OF(0, 8, -1) : (long)sizeof(struct open_how);
	case OWNER:
		return ONE_OF(-1, -1, 0, USER);
	case PROCESS:
		return bad ? ONE_OF(INT_MAX, INT_MIN) : ONE_OF(0, 1, 1);
	case RANDOM_SIZE: /* whole words, none of which will look unwritten */
		return 8 * below(BUFFER_SIZE / 8);
	case RANGE_END:
		return (uint32_t)previous < FD_LIMIT && !bad ? previous + (long)below(2) : 0;
	case RANGE_FLAGS:
		return bad ? 1 : ONE_OF(0, CLOSE_RANGE_CLOEXEC, CLOSE_RANGE_UNSHARE);
	case RW_FLAGS:
		return bad ? ONE_OF(UNKNOWN_FLAG, RWF_NOWAIT) : ONE_OF(0, RWF_APPEND, RWF_DSYNC);
	case SET_SIZE:
		return bad ? -1 : (long)below(FD_LIMIT);
	case SIGNAL:
		return bad ? ONE_OF(-1, 65) : ONE_OF(0, SIGUSR1, SIGWINCH);
	case SIZE:
		return bad ? 0 : (long)below(BUFFER_SIZE + 1);
	case SMALL:
		return bad ? ONE_OF(-1, 99, 1L << 32, LONG_MIN) : ONE_OF(0, 0, 1, 1, 2, 3);
	case SOCKET_OPTION:
		return ONE_OF(SO_KEEPALIVE, SO_MARK, SO_PEERCRED, SO_PRIORITY, SO_RCVBUFFORCE,
			      SO_SNDBUF, SO_TYPE, SO_ERROR, 999);
	case SOCKET_TYPE:
		return SOCK_NONBLOCK | (bad ? 15 : ONE_OF(SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET));
	case STATX_FIELDS:
		return bad ? -1 : ONE_OF(0, STATX_SIZE, STATX_BASIC_STATS);
	case UMASK:
		return ONE_OF(0, 0, 022, -1);
	case WAIT_FLAGS:
		return bad ? 0x100 : ONE_OF(0, WNOHANG);
	case WATCH_EVENTS: /* no moves, whose cookies count those of the whole system */
		return bad ? 0 : ONE_OF(IN_MODIFY, IN_ATTRIB, IN_OPEN | IN_CLOSE, IN_DELETE);
	default:
		return bad ? UNKNOWN_FLAG : 0;
	}
}

static const char *draw_name(int kind)
{
	static const char *const old[] = { "a", "/a", "/b", "/b", "/d/a", "/d", "/link" };
	static const char *const new[] = { "p", "/q", "/r", "/s", "/d/p", "/d/q", "/p/p", "u" };
	static const char *const directories[] = { "/", "/", "d", "..", "/p" };
	static const char *const attributes[] = { "user.a", "user.a", "user.b", "trusted.a" };
	static const char *const odd[] = { "", ".", "a/", "a/b", "no/such", "\xff\n", "/socket" };
	static char too_long[NAME_MAX + 2];

	if (is_bad())
		return below(8) ? odd[below(ARRAY_SIZE(odd))] : memset(too_long, 'x', NAME_MAX + 1);
	if (kind == LINK_PATH && below(2))
		return "/link";
	if (kind == ATTRIBUTE)
		return attributes[below(ARRAY_SIZE(attributes))];
	if (kind == DIRECTORY_PATH)
		return directories[below(ARRAY_SIZE(directories))];
	return (kind == NEW_PATH) != !below(8) ? new[below(ARRAY_SIZE(new))] :
						 old[below(ARRAY_SIZE(old))];
}

static long draw_data(int kind)
{
	uint64_t words[BUFFER_SIZE / 8] = { below(UINT64_MAX) };

	for (size_t i = 1; i < ARRAY_SIZE(words); i++)
		words[i] = mix(words[i - 1], i);
	return PLACE(kind, words);
}

static long draw_vector(int kind)
{
	struct iovec vector[MAX_ITEMS];

	for (int i = 0; i < MAX_ITEMS; i++) {
		vector[i].iov_base = (void *)draw_data(0);
		vector[i].iov_len = below(64) ? below(BUFFER_SIZE + 1) : SIZE_MAX;
	}
	return place(kind, vector, sizeof(vector), 0x15);
}

static long draw_messages(int kind, bool outgoing)
{
	/* Never a socket: one that is in flight is freed when the kernel finds the time. */
	static const int rights[] = { CMSG_LEN(sizeof(int)), 0, SOL_SOCKET, SCM_RIGHTS, FD_PASSED };
	struct mmsghdr messages[2];

	memset(messages, 0, sizeof(messages));
	for (int i = 0; i < 2; i++) {
		struct msghdr *header = &messages[i].msg_hdr;

		header->msg_name = (void *)draw((outgoing ? ADDRESS : SPACE) | OPTIONAL, 0, false);
		header->msg_namelen = draw_number(ADDRESS_SIZE, 0);
		header->msg_iov = (void *)draw_vector(0);
		header->msg_iovlen = draw_number(ITEMS, 0);
		if (below(2)) {
			header->msg_control =
				(void *)place(0, outgoing ? rights : NULL, sizeof(rights), 0);
			header->msg_controllen = sizeof(rights);
		}
	}
	return place(kind, messages, sizeof(messages), 0x1515);
}

static long draw_structure(int kind)
{
	long words[2 * MAX_ITEMS] = {};
	size_t count = 1;

	switch (kind & KIND_MASK) {
	case EPOLL_EVENT:
		words[0] = ONE_OF(EPOLLIN, EPOLLOUT, EPOLLIN | EPOLLET, EPOLLIN | EPOLLONESHOT);
		words[count++] = below(1000);
		break;
	case FAR_FUTURE:
		words[2] = ONE_OF(0, 1L << 32);
		words[3] = -is_bad();
		count = 4;
		break;
	case FILE_TIMES:
		for (count = 0; count < 4; count += 2) {
			words[count] = below(1000);
			words[count + 1] = is_bad() ? -1 : ONE_OF(0, 5, UTIME_NOW, UTIME_OMIT);
		}
		break;
	case LENGTH:
		words[0] = is_bad() ? -1 : (long)below(BUFFER_SIZE + 1);
		break;
	case MASK_AND_SIZE:
		words[0] = draw(SIGNAL_MASK | OPTIONAL, 0, false);
		words[1] = draw_number(MASK_SIZE, 0);
		return place(kind, words, 2 * sizeof(long), 1);
	case NO_TIME:
		count = 2;
		if (is_bad())
			words[below(2)] = -1;
		break;
	case OPEN_HOW:
		words[0] = draw_open_flags();
		words[count++] = words[0] & O_CREAT ? 0666 : 0;
		words[count++] = ONE_OF(0, RESOLVE_BENEATH, RESOLVE_NO_SYMLINKS, UNKNOWN_FLAG);
		break;
	case POLL_SET:
		for (count = 0; count < MAX_ITEMS; count++)
			words[count] = (uint32_t)draw_descriptor(ANY) | (long)(POLLIN | POLLOUT)
										<< 32;
		break;
	case POSITION:
		words[0] = draw_number(OFFSET, 0);
		break;
	default:
		words[0] = below(1 << FD_FIRST_FREE);
	}
	return place(kind, words, count * sizeof(long), 0);
}

static long draw_pointer(int kind)
{
	struct sockaddr_un address = { AF_UNIX, "/socket" };
	const char *name;

	switch (kind & KIND_MASK) {
	case ATTRIBUTE:
	case DIRECTORY_PATH:
	case LINK_PATH:
	case NEW_PATH:
	case PATH:
		name = draw_name(kind & KIND_MASK);
		return place(kind, name, strlen(name) + 1, 0);
	case ADDRESS:
	case NEW_ADDRESS:
		if ((kind & KIND_MASK) == NEW_ADDRESS || !below(4))
			address.sun_path[2] = '\0';
		return PLACE(kind, address);
	case DATA:
		return draw_data(kind);
	case VECTOR:
		return draw_vector(kind);
	case INCOMING:
	case OUTGOING:
		return draw_messages(kind, kind == OUTGOING);
	case READING:
		return place(kind, NULL, BUFFER_SIZE, UINT64_MAX);
	case SPACE:
		return place(kind, NULL, BUFFER_SIZE, 0);
	case STAT: /* device, inode and times */
		return place(kind, NULL, sizeof(struct stat), WORDS(0, 1) | WORDS(9, 14));
	case STATFS: /* free space and identity */
		return place(kind, NULL, sizeof(struct statfs), WORDS(3, 4) | WORDS(6, 7));
	case STATX: /* inode, times, device and mount */
		return place(kind, NULL, sizeof(struct statx),
			     WORDS(4, 4) | WORDS(8, 15) | WORDS(17, 18));
	case SYSTEM_NAME:
		return place(kind, NULL, sizeof(struct utsname), 0);
	default:
		return draw_structure(kind);
	}
}

long draw(int kind, long previous, bool for_libc)
{
	if (kind <= WRITER)
		return draw_descriptor(kind);
	if (kind < FIRST_POINTER)
		return draw_number(kind, previous);
	if (kind & OPTIONAL && below(3))
		return 0;
	return draw_pointer(for_libc ? kind : kind & ~TOUCHED);
}
