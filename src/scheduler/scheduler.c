#include "scheduler/scheduler.h"

#include <string.h>

#include "util/number.h"

static void question_free(void *data)
{
    struct job_question *question = data;
    g_free(question->id);
    g_free(question->path);
    job_description_clear(&question->answer);
    g_free(question);
}

GPtrArray *job_questions_new(void)
{
    return g_ptr_array_new_with_free_func(question_free);
}

void job_questions_add(GPtrArray *questions, const char *id, const char *path)
{
    struct job_question *question = g_new(struct job_question, 1);
    question->id = g_strdup(id);
    question->path = g_strdup(path);
    job_description_init(&question->answer);
    g_ptr_array_add(questions, question);
}

void id_meanings_read_element(struct id_meanings *out, const char *typed, char before,
                              const char *after)
{
    const char *end = strchr(typed, before), *rest = end ? end + 1 : "";
    uint64_t index;
    if (out->array || !scan_digits(&rest, &index) || strcmp(rest, after) != 0)
        return;
    out->array = g_strndup(typed, end - typed);
    out->index = (double)index;
}

void id_meanings_clear(struct id_meanings *meanings)
{
    g_free(meanings->whole_array);
    g_free(meanings->array);
    g_free(meanings->enclosing);
}
