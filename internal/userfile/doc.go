// Package userfile reads, edits, replaces and locks the files of a user, as
// people save them and while other programs use them.
package userfile
