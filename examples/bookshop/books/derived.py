from statistics import mean
from typing import Any

import recalc
from books.models import Book


@recalc.derived(Book, fields=["review_count", "average"], depends_on=["reviews__stars"])
def rating(book: Book) -> dict[str, Any]:
    stars = [review.stars for review in book.reviews.all()]
    return {"review_count": len(stars), "average": mean(stars) if stars else None}
