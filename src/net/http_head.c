#include "net/http_head.h"

static void take_byte(struct http_head *head, char byte)
{
    head->size++;
    if (byte == '\n') {
        head->complete = !head->line_has_text;
        head->lines += head->line_has_text;
        head->line_has_text = false;
    } else if (byte != '\r') {
        head->line_has_text = true;
    }
}

size_t http_head_scan(struct http_head *head, struct evbuffer *input, size_t count)
{
    while (count > 0 && !head->complete) {
        struct evbuffer_ptr start;
        struct evbuffer_iovec piece;
        evbuffer_ptr_set(input, &start, evbuffer_get_length(input) - count, EVBUFFER_PTR_SET);
        if (evbuffer_peek(input, -1, &start, &piece, 1) < 1 || piece.iov_len == 0)
            break;
        for (size_t i = 0; i < piece.iov_len && !head->complete; i++, count--)
            take_byte(head, ((const char *)piece.iov_base)[i]);
    }
    return count;
}
