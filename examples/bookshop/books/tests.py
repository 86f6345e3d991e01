from decimal import Decimal

from books.models import Book, Rating
from recalc.testing import settle


def test_reviews_are_averaged(db):
    book = Book.objects.create(title="Middlemarch")
    for stars in 5, 4, 4:
        book.review_set.create(stars=stars)
    assert Rating.objects.get(book=book).state == "pending"

    settle()

    rating = Rating.objects.get(book=book)
    assert (rating.state, rating.reviews, rating.average) == ("current", 3, Decimal("4.33"))
