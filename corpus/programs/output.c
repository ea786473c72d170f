/* Usage: output gather|parallel|independent|collective FILE
 *
 * Four ways for MPI ranks to write one file. The first two write a block of 96 MiB for each rank, and the others
 * 2,000 rows in which each rank has 1 KiB. */

#include <err.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { BLOCK = 96 << 20, PIECE = 8 << 20, ROWS = 2000, CELL = 1024 };

static char data[PIECE];
static int rank, ranks;

static void gather(const char *path) {
    if (rank != 0) {
        for (int sent = 0; sent < BLOCK; sent += PIECE)
            MPI_Send(data, PIECE, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        return;
    }
    FILE *file = fopen(path, "w");
    if (!file)
        err(1, "%s", path);
    for (int from = 0; from < ranks; from++)
        for (int taken = 0; taken < BLOCK; taken += PIECE) {
            if (from != 0)
                MPI_Recv(data, PIECE, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            if (fwrite(data, PIECE, 1, file) != 1)
                err(1, "%s", path);
        }
    if (fclose(file) != 0)
        err(1, "%s", path);
}

static void parallel(MPI_File file) {
    MPI_File_set_size(file, (MPI_Offset)ranks * BLOCK);
    for (int done = 0; done < BLOCK; done += PIECE)
        MPI_File_write_at(file, (MPI_Offset)rank * BLOCK + done, data, PIECE, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void independent(MPI_File file) {
    for (MPI_Offset row = 0; row < ROWS; row++)
        MPI_File_write_at(file, (row * ranks + rank) * CELL, data, CELL, MPI_BYTE, MPI_STATUS_IGNORE);
}

static void collective(MPI_File file) {
    MPI_Datatype column;
    MPI_Type_vector(ROWS, CELL, ranks * CELL, MPI_BYTE, &column);
    MPI_Type_commit(&column);
    MPI_File_set_view(file, rank * CELL, MPI_BYTE, column, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, data, ROWS * CELL, MPI_BYTE, MPI_STATUS_IGNORE);
    MPI_Type_free(&column);
}

static void share(const char *path, void (*write)(MPI_File)) {
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_CREATE, MPI_INFO_NULL, &file);
    write(file);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    const char *way = argc == 3 ? argv[1] : "";
    if (strcmp(way, "gather") == 0)
        gather(argv[2]);
    else if (strcmp(way, "parallel") == 0)
        share(argv[2], parallel);
    else if (strcmp(way, "independent") == 0)
        share(argv[2], independent);
    else if (strcmp(way, "collective") == 0)
        share(argv[2], collective);
    else
        errx(2, "usage: output gather|parallel|independent|collective FILE");
    return MPI_Finalize();
}
